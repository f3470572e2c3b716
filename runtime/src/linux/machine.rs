//! What the guest is told of its processor: AT_HWCAP, `riscv_hwprobe` and /proc/cpuinfo, all from
//! the extensions that are on.

use std::fmt::Write;

use rvrun_frontend::{CACHE_BLOCK_BYTES, Features, Isa, TIME_FREQUENCY};
use syscalls::Errno;

use super::calls::Call;
use super::{Result, guest};

pub const NAME: &str = "riscv64";

/// PR_RISCV_V_VSTATE_CTRL_ON.
pub const VECTOR_ON: u64 = 2;

/// The single-letter extensions that Linux reports.
const LETTERS: &str = "imafdcv";

/// The extensions that Linux names in /proc/cpuinfo and has no bit for in `riscv_hwprobe`.
const NAMED_ONLY: [&str; 3] = ["zicsr", "zifencei", "zkr"];

/// The extension that each bit of RISCV_HWPROBE_KEY_IMA_EXT_0 stands for, from bit 0 up, and then each of IMA_EXT_1.
const PROBE_BITS: &str = "d c v zba zbb zbs zicboz zbc zbkb zbkc zbkx zknd zkne zknh zksed zksh zkt zvbb zvbc zvkb \
    zvkg zvkned zvknha zvknhb zvksed zvksh zvkt zfh zfhmin zihintntl zvfh zvfhmin zfa ztso zacas zicond zihintpause \
    zve32x zve32f zve64x zve64f zve64d zimop zca zcb zcd zcf zcmop zawrs supm zicntr zihpm zfbfmin zvfbfmin zvfbfwma \
    zicbom zaamo zalrsc zabha zalasr zicbop zilsd zclsd zicfilp zicfiss zicclsm ziccamoa ziccif ziccrse za64rs";

/// AT_HWCAP.
pub fn hardware_capabilities(isa: &Isa) -> u64 {
    let letters = isa.features.iter_names().filter(|(name, _)| name.len() == 1);
    let letters = letters.map(|(name, _)| name.as_bytes()[0].to_ascii_lowercase());
    letters.filter(|letter| LETTERS.as_bytes().contains(letter)).map(|letter| 1 << (letter - b'a')).sum()
}

fn isa_string(isa: &Isa) -> String {
    isa.features.names().fold("rv64".to_owned(), |text, name| match name.len() {
        1 if LETTERS.contains(&name) => text + &name,
        2.. if PROBE_BITS.split_whitespace().chain(NAMED_ONLY).any(|known| known == name) => text + "_" + &name,
        _ => text,
    })
}

/// /proc/cpuinfo, with a hart for each processor in the host's.
pub fn cpuinfo(isa: &Isa, host: &str) -> String {
    let isa = isa_string(isa);
    let mut text = String::new();
    for number in host.lines().filter_map(|line| line.strip_prefix("processor\t: ")) {
        let _ = write!(text, "processor\t: {number}\nhart\t\t: {number}\nisa\t\t: {isa}\nmmu\t\t: sv48\n");
        let _ = write!(text, "mvendorid\t: 0x0\nmarchid\t\t: 0x0\nmimpid\t\t: 0x0\nhart isa\t: {isa}\n\n");
    }
    text
}

/// A key's value, and whether it is a set of bits.
fn probe(call: &Call, key: u64) -> Option<(u64, bool)> {
    const FAST: u64 = 3;
    const UNSUPPORTED: u64 = 4;
    let program = &call.task.process.program;
    let has = |feature| program.engine.isa().features.contains(feature);
    Some(match key {
        // The ids of the vendor, the architecture and the implementation.
        0..=2 => (0, false),
        // The base behaviour is that of IMA.
        3 => (1, true),
        4 => (extension_bits(program.engine.isa()) as u64, true),
        16 => ((extension_bits(program.engine.isa()) >> 64) as u64, true),
        // Misaligned scalar accesses, by the old key and the new.
        5 => (FAST, true),
        9 => (FAST, false),
        6 => (if has(Features::ZICBOZ) { CACHE_BLOCK_BYTES } else { 0 }, false),
        7 => (program.layout.limit - 1, false),
        8 => (TIME_FREQUENCY, false),
        // Misaligned vector accesses.
        10 => (if has(Features::V) { FAST } else { UNSUPPORTED }, false),
        // The extensions of T-Head, SiFive and MIPS.
        11 | 13 | 14 => (0, true),
        12 => (if has(Features::ZICBOM) { CACHE_BLOCK_BYTES } else { 0 }, false),
        15 => (if has(Features::ZICBOP) { CACHE_BLOCK_BYTES } else { 0 }, false),
        _ => return None,
    })
}

fn extension_bits(isa: &Isa) -> u128 {
    let features = isa.features;
    let has = |name| Features::named(name).is_some_and(|feature| features.contains(feature));
    PROBE_BITS.split_whitespace().enumerate().filter(|(_, name)| has(name)).map(|(bit, _)| 1 << bit).sum()
}

pub fn riscv_hwprobe(call: &mut Call) -> Result {
    const WHICH_CPUS: u32 = 1;
    const UNKNOWN: [u64; 2] = [u64::MAX, 0];
    let [pairs, count, set_size, set, flags, _] = call.args;
    let asks_which = match flags as u32 {
        0 => false,
        WHICH_CPUS if set_size != 0 && set != 0 => true,
        _ => return Err(Errno::EINVAL),
    };
    let mut cpus = if set_size == 0 && set == 0 { vec![1] } else { online_among(set, set_size, asks_which)? };
    if !asks_which && cpus.iter().all(|&byte| byte == 0) {
        return Err(Errno::EINVAL);
    }
    for address in (0..count).map(|index| pairs.wrapping_add(16 * index)) {
        let [key, wanted] = guest::get::<[u64; 2]>(address)?;
        let answer = probe(call, key);
        if !asks_which || answer.is_none() {
            guest::put(address, &answer.map_or(UNKNOWN, |(value, _)| [key, value]))?;
        }
        if answer.is_none_or(|(value, is_set)| wanted != if is_set { value & wanted } else { value }) {
            cpus.fill(0);
        }
    }
    if asks_which {
        guest::write(set, &cpus)?;
    }
    Ok(0)
}

/// The online processors in the guest's set, or all of them if it is empty and may be.
fn online_among(set: u64, size: u64, empty_means_all: bool) -> Result<Vec<u8>> {
    let mut cpus = vec![0; size.min(1024) as usize];
    guest::read(set, &mut cpus)?;
    let all = empty_means_all && cpus.iter().all(|&byte| byte == 0);
    // SAFETY: the call has no preconditions.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    for (index, byte) in cpus.iter_mut().enumerate() {
        let online_here = ((1u16 << online.saturating_sub(8 * index).min(8)) - 1) as u8;
        *byte = online_here & if all { !0 } else { *byte };
    }
    Ok(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_routes_describe_the_same_processor() {
        let letters = Features::I | Features::M | Features::A | Features::D | Features::C;
        let isa =
            Isa { features: Features::empty().with(letters | Features::ZBB | Features::ZICOND), ..Isa::default() };
        assert_eq!(hardware_capabilities(&isa), 0x112d);
        assert_eq!(isa_string(&isa), "rv64imafdc_zicond_zicsr_zaamo_zalrsc_zca_zcd_zbb");
        assert_eq!(extension_bits(&isa), 0b11 | 1 << 4 | 1 << 35 | 1 << 43 | 1 << 45 | 1 << 56 | 1 << 57);
    }
}
