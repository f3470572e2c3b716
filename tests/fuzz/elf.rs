//! Damaged programs, through the loader and through what reads their symbols and frames.

use crate::guest::{EXIT, Folder, Linking, primes, run};
use crate::properties::seeded;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::os::unix::process::ExitStatusExt;

/// Where to write, how many bytes, and what.
type Damage = Vec<(Index, usize, u64)>;

fn damage() -> impl Strategy<Value = Damage> {
    let value = prop_oneof![
        any::<u64>(),
        (0..64_u32, -1..2_i64).prop_map(|(bit, near)| (1_u64 << bit).wrapping_add_signed(near))
    ];
    prop::collection::vec((any::<Index>(), select(&[1, 2, 4, 8][..]), value), 1..6)
}

/// Damages the first `reach` bytes. rvrun must refuse the file in one line, or else the guest must end.
fn check(mut file: Vec<u8>, reach: usize, damage: Damage, options: &str) -> Result<(), TestCaseError> {
    for (place, size, value) in damage {
        file[place.index(reach / size) * size..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    let output = run(options, &Folder::new().file("damaged", &file));
    let report = String::from_utf8_lossy(&output.stderr);
    match (output.status.code(), output.status.signal()) {
        (Some(1), _) => prop_assert!(report.starts_with("rvrun: ") && report.lines().count() == 1, "{report}"),
        (Some(0), _) => {}
        (_, Some(libc::SIGSEGV | libc::SIGBUS | libc::SIGILL | libc::SIGTRAP)) => {
            prop_assert!(report.contains(" dies of SIG"), "{report}");
        }
        _ => prop_assert!(false, "{}: {report}", output.status),
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damaged_headers_are_refused_or_run(damage in damage(), kind in 0..3_usize) {
        let folder = Folder::new();
        let loader = folder.program("loader", Linking::PositionIndependent, EXIT);
        let linking = [Linking::Static, Linking::PositionIndependent, Linking::Dynamic(loader.to_str().unwrap())][kind];
        check(std::fs::read(folder.program("whole", linking, EXIT)).unwrap(), 64 + 2 * 56, damage, "--backtrace")?;
    }

    #[test]
    fn damaged_sections_do_not_harm_traces_or_backtraces(damage in damage()) {
        // On this processor the guest dies at once.
        let file = std::fs::read(primes()).unwrap();
        check(file.clone(), file.len(), damage, "--backtrace -cpu rv64i -d exec")?;
    }
}
