//! The features of the host's processor that rvrun may use.
//!
//! The baseline, Cranelift and the helpers all ask [`has`], so one set governs them. Where a feature
//! is missing, each expands the op into others with the same result. Helpers are plain functions,
//! so the set belongs to the process. The processor is asked only when an answer is first needed,
//! since `cpuid` is slow in a virtual machine.

use std::sync::atomic::{AtomicU32, Ordering};

/// A set of features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostFeatures(u32);

/// One row of the table.
pub struct Feature {
    /// As in LLVM.
    pub name: &'static str,
    pub description: &'static str,
    pub bit: HostFeatures,
    /// What it needs, directly. Those rows come earlier.
    pub implies: HostFeatures,
}

macro_rules! features {
    ($($constant:ident $name:literal $detected:tt [$($implied:ident)*] $description:literal;)*) => {
        #[expect(clippy::upper_case_acronyms, reason = "they number the constants of the same names")]
        enum Position { $($constant,)* }

        impl HostFeatures {
            $(pub const $constant: HostFeatures = HostFeatures(1 << Position::$constant as u32);)*

            /// Those of this set that the processor has.
            #[inline]
            pub fn detected(self) -> HostFeatures {
                HostFeatures($((if self.contains(Self::$constant) && is_x86_feature_detected!($detected) { Self::$constant.0 } else { 0 }))|*)
            }
        }

        pub const FEATURES: &[Feature] = &[$(Feature {
            name: $name,
            description: $description,
            bit: HostFeatures::$constant,
            implies: HostFeatures(0 $(| HostFeatures::$implied.0)*),
        },)*];
    };
}

features! {
    SSE42        "sse4.2"       "sse4.2"       []              "comparison of 64-bit lanes";
    POPCNT       "popcnt"       "popcnt"       []              "count of set bits";
    LZCNT        "lzcnt"        "lzcnt"        []              "count of leading zeros";
    BMI          "bmi"          "bmi1"         []              "count of trailing zeros, and-not";
    BMI2         "bmi2"         "bmi2"         []              "shifts and multiplies on any register";
    AES          "aes"          "aes"          []              "rounds of AES";
    PCLMUL       "pclmul"       "pclmulqdq"    []              "carry-less multiply";
    SHA          "sha"          "sha"          []              "rounds of SHA-256";
    AVX          "avx"          "avx"          [SSE42]         "vector instructions of three operands";
    AVX2         "avx2"         "avx2"         [AVX]           "integer broadcasts, shifts by each lane's count";
    FMA          "fma"          "fma"          [AVX]           "fused multiply-add";
    F16C         "f16c"         "f16c"         [AVX]           "conversion to and from half precision";
    AVX512F      "avx512f"      "avx512f"      [AVX2 FMA F16C] "arithmetic shift and absolute value of 64-bit lanes";
    AVX512VL     "avx512vl"     "avx512vl"     [AVX512F]       "AVX-512 on 128-bit vectors";
    AVX512DQ     "avx512dq"     "avx512dq"     [AVX512F]       "multiply of 64-bit lanes";
    AVX512BW     "avx512bw"     "avx512bw"     [AVX512F]       "loads and stores under a mask";
    AVX512VBMI   "avx512vbmi"   "avx512vbmi"   [AVX512F]       "shuffle of two vectors' bytes";
    AVX512VBMI2  "avx512vbmi2"  "avx512vbmi2"  [AVX512F]       "rotation of 16-bit lanes";
    AVX512BITALG "avx512bitalg" "avx512bitalg" [AVX512F]       "count of set bits in bytes";
    GFNI         "gfni"         "gfni"         [AVX]           "shifts and bit reversal of bytes";
}

#[derive(Debug, PartialEq, Eq)]
pub enum FeatureError {
    Unknown(String),
    /// It was switched on, and the processor lacks it.
    Missing(&'static str),
}

static ALLOWED: AtomicU32 = AtomicU32::new(HostFeatures::ALL.0);

/// Those that the processor has been found to have so far.
static FOUND: AtomicU32 = AtomicU32::new(0);

/// Whether all of `features` may be used. Helpers ask for each element, so a yes is quick.
#[inline]
pub fn has(features: HostFeatures) -> bool {
    #[cold]
    fn find(features: HostFeatures) -> bool {
        let found = features.detected();
        if found == features {
            FOUND.fetch_or(found.0, Ordering::Relaxed);
        }
        found == features
    }
    let holds = |set: &AtomicU32| HostFeatures(set.load(Ordering::Relaxed)).contains(features);
    holds(&ALLOWED) && (holds(&FOUND) || find(features))
}

impl HostFeatures {
    pub const NONE: HostFeatures = HostFeatures(0);
    pub const ALL: HostFeatures = HostFeatures((1 << FEATURES.len()) - 1);

    #[inline]
    pub const fn contains(self, other: HostFeatures) -> bool {
        self.0 & other.0 == other.0
    }

    /// From now on, the process uses no feature outside this set.
    pub fn allow_only(self) {
        ALLOWED.store(self.0, Ordering::Relaxed);
    }

    /// Applies a list of changes from left to right: `-name`, `+name` or `name`, and `none`.
    /// A feature that goes on brings what it needs, and one that goes off takes what needs it.
    pub fn changed(self, changes: &str) -> Result<HostFeatures, FeatureError> {
        changes.split(',').map(str::trim).filter(|change| !change.is_empty()).try_fold(self, |set, change| {
            let name = change.strip_prefix(['+', '-']).unwrap_or(change);
            match FEATURES.iter().find(|feature| feature.name.eq_ignore_ascii_case(name)) {
                None if change == "none" => Ok(HostFeatures::NONE),
                None => Err(FeatureError::Unknown(name.into())),
                Some(feature) if change.starts_with('-') => Ok(set.without(feature.bit)),
                Some(feature) if feature.bit.detected() != feature.bit => Err(FeatureError::Missing(feature.name)),
                Some(feature) => Ok(HostFeatures(set.0 | feature.bit.with_implied().0)),
            }
        })
    }

    fn with_implied(self) -> HostFeatures {
        let add = |set: HostFeatures, row: &Feature| if set.contains(row.bit) { set.0 | row.implies.0 } else { set.0 };
        FEATURES.iter().rfold(self, |set, row| HostFeatures(add(set, row)))
    }

    fn without(self, gone: HostFeatures) -> HostFeatures {
        let kept = FEATURES.iter().filter(|row| self.contains(row.bit) && !row.bit.with_implied().contains(gone));
        HostFeatures(kept.map(|row| row.bit.0).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(set: HostFeatures) -> Vec<&'static str> {
        FEATURES.iter().filter(|row| set.contains(row.bit)).map(|row| row.name).collect()
    }

    #[test]
    fn a_feature_that_goes_off_takes_what_needs_it() {
        let left = HostFeatures::ALL.changed("-avx,-popcnt").unwrap();
        assert_eq!(names(left), ["sse4.2", "lzcnt", "bmi", "bmi2", "aes", "pclmul", "sha"]);
    }

    #[test]
    fn a_feature_brings_what_it_needs() {
        assert_eq!(
            names(HostFeatures::AVX512VL.with_implied()),
            ["sse4.2", "avx", "avx2", "fma", "f16c", "avx512f", "avx512vl"]
        );
    }

    #[test]
    fn an_unknown_feature_is_named() {
        assert_eq!(HostFeatures::ALL.changed("-fma,+avx3"), Err(FeatureError::Unknown("avx3".into())));
    }
}
