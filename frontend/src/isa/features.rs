//! The table of extensions: their names, which are LLVM's, and how they depend on one another.

/// How an extension is tied to those that its row lists. Switching it on always switches them on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Needs,
    /// It is on whenever all of them are, and switching it off switches off all of them.
    StandsFor,
    /// It is on whenever all of them are, and is a part of the first that rvrun does not offer alone.
    PartOf,
}

/// One row of the table.
#[derive(Debug)]
pub struct Extension {
    pub feature: Features,
    pub description: &'static str,
    relation: Relation,
    others: &'static [Features],
}

macro_rules! extensions {
    ($($name:ident $description:literal $relation:ident [$($other:ident)*];)*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }

        bitflags::bitflags! {
            /// A set of extensions. A flag's name is the extension's.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct Features: u128 {
                $(#[doc = $description] const $name = 1 << Bit::$name as u32;)*
            }
        }

        /// In the order of an ISA string.
        pub static EXTENSIONS: &[Extension] = &[$(Extension {
            feature: Features::$name,
            description: $description,
            relation: Relation::$relation,
            others: &[$(Features::$other),*],
        },)*];
    };
}

extensions! {
    I           "The base integer instructions"                        Needs [];
    M           "Multiplication and division"                          Needs [];
    A           "Atomic instructions"                                  StandsFor [ZAAMO ZALRSC];
    F           "Single-precision floating point"                      Needs [ZICSR];
    D           "Double-precision floating point"                      Needs [F];
    C           "Compressed instructions"                              Needs [];
    B           "Bit manipulation"                                     StandsFor [ZBA ZBB ZBS];
    V           "Vectors"                                              Needs [D];
    ZIC64B      "Cache blocks are 64 bytes"                            Needs [];
    ZICBOM      "Cleaning and flushing cache blocks"                   Needs [];
    ZICBOP      "Prefetch hints"                                       Needs [];
    ZICBOZ      "Zeroing cache blocks"                                 Needs [];
    ZICCAMOA    "Main memory supports all atomic operations"           Needs [];
    ZICCIF      "Aligned instructions are fetched atomically"          Needs [];
    ZICCLSM     "Loads and stores may be misaligned"                   Needs [];
    ZICCRSE     "Loops of lr and sc make progress"                     Needs [];
    ZICNTR      "The cycle, time and instret counters"                 Needs [ZICSR];
    ZICOND      "Conditional zeroing"                                  Needs [];
    ZICSR       "Access to control and status registers"               Needs [];
    ZIFENCEI    "The instruction-fetch fence"                          Needs [];
    ZIHINTNTL   "Hints that an access is not temporal"                 Needs [];
    ZIHINTPAUSE "The pause hint"                                       Needs [];
    ZIHPM       "Performance counters, which read as zero"             Needs [ZICSR];
    ZIMOP       "May-be-operations"                                    Needs [];
    ZMMUL       "Multiplication"                                       PartOf [M];
    ZA64RS      "Reservation sets are at most 64 bytes"                Needs [ZA128RS];
    ZA128RS     "Reservation sets are at most 128 bytes"               Needs [];
    ZAAMO       "Atomic memory operations"                             Needs [];
    ZABHA       "Atomic operations on bytes and halfwords"             Needs [ZAAMO];
    ZACAS       "Compare-and-swap"                                     Needs [ZAAMO];
    ZALRSC      "Load-reserved and store-conditional"                  Needs [];
    ZAWRS       "Waiting on a reservation"                             Needs [];
    ZFA         "Additional floating-point instructions"               Needs [F];
    ZFBFMIN     "Conversions of bfloat16"                              Needs [F];
    ZFH         "Half-precision floating point"                        Needs [ZFHMIN];
    ZFHMIN      "Conversions of half precision"                        Needs [F];
    ZCA         "Compressed integer instructions"                      PartOf [C];
    ZCB         "Additional compressed instructions"                   Needs [C];
    ZCD         "Compressed loads and stores of doubles"               PartOf [C D];
    ZCMOP       "Compressed may-be-operations"                         Needs [C];
    ZBA         "Address arithmetic"                                   Needs [];
    ZBB         "Basic bit manipulation"                               Needs [];
    ZBC         "Carry-less multiplication"                            Needs [];
    ZBKB        "Bit manipulation for cryptography"                    Needs [];
    ZBKC        "Carry-less multiplication for cryptography"           Needs [];
    ZBKX        "Crossbar permutations"                                Needs [];
    ZBS         "Single-bit instructions"                              Needs [];
    ZK          "Standard scalar cryptography"                         StandsFor [ZKN ZKR ZKT];
    ZKN         "The NIST algorithms"                                  StandsFor [ZBKB ZBKC ZBKX ZKND ZKNE ZKNH];
    ZKND        "AES decryption"                                       Needs [];
    ZKNE        "AES encryption"                                       Needs [];
    ZKNH        "SHA-256 and SHA-512"                                  Needs [];
    ZKR         "The entropy source"                                   Needs [ZICSR];
    ZKS         "The ShangMi algorithms"                               StandsFor [ZBKB ZBKC ZBKX ZKSED ZKSH];
    ZKSED       "SM4"                                                  Needs [];
    ZKSH        "SM3"                                                  Needs [];
    ZKT         "Data-independent timing, in name only"                Needs [];
    ZVBB        "Vector bit manipulation"                              Needs [ZVKB];
    ZVBC        "Vector carry-less multiplication"                     Needs [V];
    ZVE32F      "Vectors of singles"                                   PartOf [V];
    ZVE32X      "Vectors of integers up to 32 bits"                    PartOf [V];
    ZVE64D      "Vectors of doubles"                                   PartOf [V];
    ZVE64F      "Vectors of singles and 64-bit integers"               PartOf [V];
    ZVE64X      "Vectors of integers up to 64 bits"                    PartOf [V];
    ZVFBFMIN    "Vector conversions of bfloat16"                       Needs [V];
    ZVFBFWMA    "Vector widening multiply-add of bfloat16"             Needs [ZVFBFMIN ZFBFMIN];
    ZVFH        "Vector half-precision floating point"                 Needs [ZVFHMIN ZFHMIN];
    ZVFHMIN     "Vector conversions of half precision"                 Needs [V];
    ZVKB        "Vector bit manipulation for cryptography"             Needs [V];
    ZVKG        "Vector GHASH"                                         Needs [V];
    ZVKN        "The NIST algorithms on vectors"                       StandsFor [ZVKNED ZVKNHB ZVKB ZVKT];
    ZVKNC       "Zvkn with carry-less multiplication"                  StandsFor [ZVKN ZVBC];
    ZVKNED      "Vector AES"                                           Needs [V];
    ZVKNG       "Zvkn with GHASH"                                      StandsFor [ZVKN ZVKG];
    ZVKNHA      "Vector SHA-256"                                       Needs [V];
    ZVKNHB      "Vector SHA-256 and SHA-512"                           Needs [ZVKNHA];
    ZVKS        "The ShangMi algorithms on vectors"                    StandsFor [ZVKSED ZVKSH ZVKB ZVKT];
    ZVKSC       "Zvks with carry-less multiplication"                  StandsFor [ZVKS ZVBC];
    ZVKSED      "Vector SM4"                                           Needs [V];
    ZVKSG       "Zvks with GHASH"                                      StandsFor [ZVKS ZVKG];
    ZVKSH       "Vector SM3"                                           Needs [V];
    ZVKT        "Data-independent timing of vectors, in name only"     Needs [V];
    SUPM        "Pointer masking, once a thread asks for it"           Needs [];
}

impl Extension {
    pub fn name(&self) -> String {
        self.feature.names().collect()
    }

    /// The extensions that it directly implies.
    pub fn implies(&self) -> Features {
        self.others.iter().copied().collect()
    }
}

impl Features {
    /// The extension of this name, in either case.
    pub fn named(name: &str) -> Option<Features> {
        Features::from_name(&name.to_ascii_uppercase())
    }

    /// The extensions' names, in lower case.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase())
    }

    /// Leaves out the extensions that others of these imply.
    pub fn without_implied(self) -> Features {
        self - self.iter().map(|one| Features::empty().with(one) - one).collect()
    }

    /// Switches on `more` and all that it implies.
    pub fn with(self, more: Features) -> Features {
        settle(self | more, |set, row| match set.contains(row.feature) {
            true => set | row.implies(),
            false if row.relation != Relation::Needs && set.contains(row.implies()) => set | row.feature,
            false => set,
        })
    }

    /// Switches off `fewer` and all that implies it.
    pub fn without(self, fewer: Features) -> Features {
        let fewer = settle(fewer, |set, row| match row.relation {
            Relation::StandsFor if set.contains(row.feature) => set | row.implies(),
            Relation::PartOf if set.contains(row.feature) => set | row.others[0],
            _ => set,
        });
        settle(self - fewer, |set, row| if set.contains(row.implies()) { set } else { set - row.feature })
    }
}

/// Applies `step` for every row until nothing changes.
fn settle(mut set: Features, step: impl Fn(Features, &Extension) -> Features) -> Features {
    loop {
        match EXTENSIONS.iter().fold(set, &step) {
            next if next == set => return set,
            next => set = next,
        }
    }
}
