//! Choosing the processor, by QEMU's `-cpu` and LLVM's `--mattr`.

use super::{CACHE_BLOCK_BYTES, EXTENSIONS, Features, Isa};
use crate::MAX_VLEN;
use rvrun_ir::text::hint;
use std::fmt::Write;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct IsaError(String);

type Chosen<T = ()> = Result<T, IsaError>;

macro_rules! set {
    ($($name:ident)*) => { Features::empty()$(.union(Features::$name))* };
}

const G: Features = set!(I M A F D ZICSR ZIFENCEI);
const MAIN_MEMORY: Features = set!(ZIC64B ZICCAMOA ZICCIF ZICCLSM ZICCRSE ZA64RS);
const COMMON: Features = G.union(MAIN_MEMORY).union(set!(C B ZICBOM ZICBOP ZICBOZ ZICNTR ZIHPM ZIHINTPAUSE));
const RVA22: Features = COMMON.union(set!(ZFHMIN ZKT));
const RVA23: Features = RVA22.union(set!(V ZVFHMIN ZVBB ZVKT ZIHINTNTL ZICOND ZIMOP ZCMOP ZCB ZFA ZAWRS SUPM));

const MODELS: &[(&str, &str, Features)] = &[
    ("max", "Every extension (the default)", Features::all()),
    ("rv64", "RV64GC with the scalar extensions of QEMU's rv64", COMMON.union(set!(ZBC ZIHINTNTL ZAWRS ZFA))),
    ("rv64i", "The base integer instructions alone", Features::I),
    ("rva22u64", "What the RVA22 profile requires", RVA22),
    ("rva23u64", "What the RVA23 profile requires", RVA23),
];

/// Names that switch on several extensions.
const BUNDLES: &[(&str, Features)] = &[("g", G), ("rva22u64", RVA22), ("rva23u64", RVA23)];

const SETTINGS: &[(&str, &str)] = &[
    ("vlen", "The bits of a vector register: 128 (the default), 256, 512 or 1024"),
    ("rvv_ta_all_1s", "Fill tail-agnostic elements with ones"),
    ("rvv_ma_all_1s", "Fill mask-agnostic elements with ones"),
];

/// QEMU's properties of privileged modes, which no user program can observe.
const IGNORED: &str = "h s u mmu pmp debug priv_spec sstc sscofpmf svadu svinval svnapot svpbmt sv39 sv48 sv57";

/// QEMU's switches that rvrun has only in the off position.
const ALWAYS_OFF: &str = "e zalasr zama16b zce zcf zcmp zcmt zdinx zfinx zhinx zhinxmin zicfilp zicfiss ztso \
                          rvv_vl_half_avl rvv_vsetvl_x0_vill";

impl Isa {
    /// Parses the argument of `-cpu`: a model, then properties such as `,v=true,vlen=256`.
    pub fn from_cpu(text: &str) -> Chosen<Isa> {
        let mut items = text.split(',').map(|item| item.trim().to_ascii_lowercase());
        let model = items.next().unwrap_or_default();
        let Some(&(.., features)) = MODELS.iter().find(|known| known.0 == model) else {
            return Err(unknown("CPU model", &model, MODELS.iter().map(|known| known.0.into()), "-cpu help"));
        };
        let mut isa = Isa { features: Features::empty().with(features), ..Isa::default() };
        for item in items.filter(|item| !item.is_empty()) {
            let (name, value) = item.split_once('=').unwrap_or((&item, "true"));
            // QEMU once marked the young extensions so.
            isa.set_property(name.strip_prefix("x-").unwrap_or(name), value)?;
        }
        Ok(isa)
    }

    /// Applies the argument of `--mattr`, such as `+v,-zbb,+zvl256b`.
    pub fn apply_mattr(&mut self, text: &str) -> Chosen {
        for item in text.split(',').map(|item| item.trim().to_ascii_lowercase()).filter(|item| !item.is_empty()) {
            let (on, name) = match item.split_at_checked(1) {
                Some((sign @ ("+" | "-"), name)) => (sign == "+", name.strip_prefix("experimental-").unwrap_or(name)),
                _ => return Err(IsaError(format!("`{0}` needs a sign: `+{0}` or `-{0}`", item.escape_debug()))),
            };
            match name.strip_prefix("zvl").and_then(|rest| rest.strip_suffix('b')) {
                Some("32" | "64") if on => {}
                Some(bits) if on => self.vlen = self.vlen.max(vlen(bits)?),
                Some(_) => return Err(IsaError("only `-cpu` can shorten the vector registers, by `vlen`".into())),
                None => self.switch(name, on, &[], "--mattr=help")?,
            }
        }
        Ok(())
    }

    /// What `-cpu help` prints.
    pub fn cpu_help() -> String {
        let mut text = "Usage: -cpu MODEL[,SETTING=VALUE...][,EXTENSION=true|false...]\n\nModels:\n".to_owned();
        MODELS.iter().for_each(|(name, description, _)| help_line(&mut text, name, description));
        text += "\nSettings:\n";
        SETTINGS.iter().for_each(|(name, description)| help_line(&mut text, name, description));
        text + "\n" + &Isa::mattr_help()
    }

    /// What `--mattr=help` prints.
    pub fn mattr_help() -> String {
        let mut text = "Extensions:\n".to_owned();
        for extension in EXTENSIONS {
            let implied = extension.implies().names().collect::<Vec<_>>().join(", ");
            let note = if implied.is_empty() { implied } else { format!(" (implies {implied})") };
            help_line(&mut text, &extension.name(), &format!("{}{note}", extension.description));
        }
        text
    }

    fn set_property(&mut self, name: &str, value: &str) -> Chosen {
        let only = |allowed: &str| match value == allowed {
            true => Ok(()),
            false => Err(IsaError(format!("`{name}` can only be {allowed}, not `{}`", value.escape_debug()))),
        };
        let on = || match value {
            "true" | "on" | "yes" | "y" => Ok(true),
            "false" | "off" | "no" | "n" => Ok(false),
            _ => {
                Err(IsaError(format!("`{}` takes true or false, not `{}`", name.escape_debug(), value.escape_debug())))
            }
        };
        match name {
            "vlen" => self.vlen = vlen(value)?,
            "rvv_ta_all_1s" => self.tail_ones = on()?,
            "rvv_ma_all_1s" => self.mask_ones = on()?,
            "elen" => only("64")?,
            "vext_spec" => only("v1.0")?,
            "cbom_blocksize" | "cbop_blocksize" | "cboz_blocksize" => only(&CACHE_BLOCK_BYTES.to_string())?,
            _ if is_listed(IGNORED, name) => {}
            _ => {
                // A misspelled name is the better thing to report, so try the switch before judging its value.
                self.switch(name, on().unwrap_or(true), SETTINGS, "-cpu help")?;
                on()?;
            }
        }
        Ok(())
    }

    fn switch(&mut self, name: &str, on: bool, settings: &[(&str, &str)], help: &str) -> Chosen {
        let bundle = BUNDLES.iter().find(|bundle| bundle.0 == name).map(|bundle| bundle.1);
        match (Features::named(name), bundle) {
            (Some(features), _) | (_, Some(features)) if on => self.features = self.features.with(features),
            (Some(Features::I), _) => return Err(IsaError("the base instructions `i` cannot be switched off".into())),
            (Some(feature), _) => self.features = self.features.without(feature),
            // As under QEMU, a bundle that is off merely adds nothing.
            (None, Some(_)) => {}
            _ if is_listed(ALWAYS_OFF, name) && !on => {}
            _ if is_listed(ALWAYS_OFF, name) => return Err(IsaError(format!("`{name}` is not supported"))),
            _ => {
                let known = Features::all().names().chain(settings.iter().map(|setting| setting.0.into()));
                return Err(unknown("extension", name, known, help));
            }
        }
        Ok(())
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn help_line(text: &mut String, name: &str, description: &str) {
    _ = writeln!(text, "  {name:14} {description}");
}

fn vlen(text: &str) -> Chosen<u32> {
    let bits = text.parse().ok().filter(|bits: &u32| bits.is_power_of_two() && (128..=MAX_VLEN).contains(bits));
    let text = text.escape_debug();
    bits.ok_or_else(|| IsaError(format!("`vlen` must be a power of two from 128 to {MAX_VLEN}, not `{text}`")))
}

fn unknown(what: &str, name: &str, known: impl Iterator<Item = String>, help: &str) -> IsaError {
    IsaError(format!("unknown {what} `{}`; {}", name.escape_debug(), hint(name, known, help)))
}
