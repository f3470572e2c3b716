//! The translation cache: that it is used, and that nothing which happens to it changes a result.

use crate::guest::{EXIT, Folder, Linking, run, rvrun, text};
use rvrun_frontend::table::{Row, length_of, rows};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A guest, and a cache folder that is missing at first, along with its parent.
struct Scene {
    folder: Folder,
    program: PathBuf,
}

/// How many units each source of code gave.
#[derive(Debug, PartialEq)]
struct Units {
    baseline: u32,
    optimized: u32,
    cached: u32,
}

/// Exits with `status`, from code that lies past the bytes which name the cache's file.
fn exits_with(status: i32) -> String {
    format!(
        "call far; {EXIT}; .zero 2000; far: la t0, number; lw a0, 0(t0); addi a0, a0, {status}; ret; number: .word 0"
    )
}

impl Scene {
    fn new(source: &str) -> Scene {
        let folder = Folder::new();
        Scene { program: folder.program("guest", Linking::PositionIndependent, source), folder }
    }

    /// Has a cache that holds all of a guest which exits with 7.
    fn warm() -> Scene {
        let scene = Scene::new(&exits_with(7));
        assert_eq!([(); 3].map(|()| scene.units(&[], 7).cached), [0, 0, 2]);
        scene
    }

    fn cache(&self) -> PathBuf {
        self.folder.path("parent/rvrun")
    }

    fn command(&self, options: &[&str]) -> Command {
        let mut command = rvrun();
        command.env("XDG_CACHE_HOME", self.folder.path("parent")).args(options).arg(&self.program);
        command
    }

    fn units(&self, options: &[&str], status: i32) -> Units {
        self.units_with(options, &[], status)
    }

    fn units_with(&self, options: &[&str], arguments: &[&str], status: i32) -> Units {
        let output = self.command(&[options, &["--stats"]].concat()).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        let count = |name| {
            let row = text(&output.stderr).lines().find_map(|line| line.trim().strip_prefix(name)).unwrap();
            row.split_whitespace().next().unwrap().parse().unwrap()
        };
        Units { baseline: count("baseline"), optimized: count("optimized"), cached: count("from the cache") }
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.cache()).map_or(Vec::new(), |entries| entries.map(|entry| entry.unwrap().path()).collect())
    }
}

fn runs_silently(command: &mut Command, status: i32) {
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout), text(&output.stderr)), (Some(status), "", ""));
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_short_program_needs_no_translation_from_its_third_run_on() {
    let mut scene = Scene::warm();
    assert_eq!(fs::metadata(scene.cache()).unwrap().permissions().mode() & 0o777, 0o700);
    scene.program = scene.folder.file("copy", &fs::read(&scene.program).unwrap());
    assert_eq!(scene.units(&[], 7), Units { baseline: 0, optimized: 0, cached: 2 });
    assert_eq!(scene.units(&["--no-cache"], 7).cached, 0);
}

#[test]
fn optimized_code_is_kept_from_the_first_run() {
    // The loop sleeps now and then, so that the optimizer gets a turn on any machine.
    let scene = Scene::new(&format!(
        "li s0, 20; outer: li s1, 20000; inner: addi s2, s2, 3; addi s1, s1, -1; bnez s1, inner
        la a0, nap; li a1, 0; li a7, 101; ecall; addi s0, s0, -1; bnez s0, outer
        srli a0, s2, 14; {EXIT}; nap: .dword 0, 20000000"
    ));
    let status = (20 * 20000 * 3) >> 14;
    assert!(scene.units(&[], status).optimized > 0);
    let second = scene.units(&[], status);
    assert!(second.cached > 0 && second.optimized == 0, "{second:?}");
}

#[test]
fn other_bytes_with_the_same_name_size_and_time_are_translated_afresh() {
    let scene = Scene::warm();
    let time = fs::metadata(&scene.program).unwrap().modified().unwrap();
    scene.folder.program("guest", Linking::PositionIndependent, &exits_with(8));
    fs::File::open(&scene.program).unwrap().set_modified(time).unwrap();
    assert_eq!(scene.units(&[], 8), Units { baseline: 1, optimized: 0, cached: 1 });
}

#[test]
fn a_new_path_adds_only_its_own_blocks() {
    let scene = Scene::new(&format!("ld a0, 0(sp); li a1, 1; beq a0, a1, done; addi a0, a0, 5; j done; done: {EXIT}"));
    assert_eq!([(); 3].map(|()| scene.units(&[], 1).cached), [0, 0, 2]);
    let units = [(); 2].map(|()| scene.units_with(&[], &["more"], 7));
    assert_eq!(units.map(|units| (units.baseline, units.cached)), [(1, 2), (0, 3)]);
}

#[test]
fn more_code_in_one_place_than_a_bundle_holds_still_runs() {
    // It is entered at each instruction in turn, and each entry is a block of its own.
    let sled = "addi s1, s1, 1; sd s1, 0(sp); ".repeat(200);
    let scene = Scene::new(&format!(
        "la s2, sled; la s3, end; next: jalr s2; addi s2, s2, 8; bltu s2, s3, next; andi a0, s1, 255; {EXIT}
        sled: {sled} end: ret"
    ));
    let units = [(); 4].map(|()| scene.units(&[], 200 * 201 / 2 % 256));
    assert!(units[3].cached > 0 && units[3].baseline > 0, "{units:?}");
}

#[test]
fn other_settings_have_their_own_code() {
    let scene = Scene::warm();
    for option in ["-cpu=max,vlen=256", "--mattr=-zbb", "--passes=-mem-copy"] {
        assert_eq!(scene.units(&[option], 7).cached, 0, "{option}");
    }
}

#[test]
fn no_address_of_the_run_gets_into_any_instruction() {
    let lifted = |row: &Row| {
        let directive = if length_of(row.bits) == 2 { ".half" } else { ".word" };
        format!("bnez a0, over{0:p}; vsetivli zero, 4, e32, m1, ta, ma; {directive} {1}; over{0:p}:\n", row, row.bits)
    };
    let (folder, rows) = (Folder::new(), rows().collect::<Vec<_>>());
    for (index, chunk) in rows.chunks(100).enumerate() {
        let source = format!("li a0, 1; {}{EXIT}", chunk.iter().copied().map(lifted).collect::<String>());
        let program = folder.program("all", Linking::Static, &source);
        let [first, second] = [(); 2].map(|()| run("-d op", &program).stderr);
        assert!(first == second && first.len() > 10_000, "rows {index}00 and on");
    }
}

#[test]
fn a_cut_damaged_or_foreign_file_is_ignored_and_replaced() {
    let (scene, other) = (Scene::warm(), Scene::new(&exits_with(9)));
    (0..2).for_each(|_| _ = other.units(&["--passes=none"], 9));
    let (file, foreign) = (scene.files().remove(0), fs::read(&other.files()[0]).unwrap());
    let intact = fs::read(&file).unwrap();
    let flipped =
        |index| Vec::from_iter(intact.iter().enumerate().map(|(at, byte)| if at == index { !byte } else { *byte }));
    for content in
        (0..intact.len()).step_by(7).flat_map(|index| [flipped(index), intact[..index].to_vec()]).chain([foreign])
    {
        fs::write(&file, content).unwrap();
        runs_silently(&mut scene.command(&[]), 7);
        assert_eq!(scene.units(&[], 7).baseline, 0);
    }
}

#[test]
fn many_runs_at_once_and_a_killed_writer_do_no_harm() {
    let scene = Scene::new(&exits_with(7));
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| (0..5).for_each(|_| runs_silently(&mut scene.command(&[]), 7))));
    });
    // A writer that is killed leaves its partial file, and perhaps no whole one.
    let file = scene.files().remove(0);
    fs::rename(&file, file.with_extension("1234.partial")).unwrap();
    assert_eq!([(); 3].map(|()| scene.units(&[], 7).cached), [0, 0, 2]);
    runs_silently(&mut scene.command(&["--cache=clear"]), 0);
    assert_eq!(scene.files(), [] as [PathBuf; 0]);
}

#[test]
fn a_folder_or_limit_that_refuses_writes_does_no_harm() {
    let scene = Scene::new(&exits_with(7));
    for folder in ["/proc/self/no/such/folder", "/dev/null/cache"] {
        runs_silently(&mut scene.command(&["--cache-dir", folder]), 7);
    }
    for (resource, bytes) in [[(libc::RLIMIT_FSIZE, 100); 3], [(libc::RLIMIT_DATA, 64 << 20); 3]].concat() {
        let mut command = scene.command(&[]);
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: the closure makes one system call, with a valid pointer.
        unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(resource, &limit))) };
        runs_silently(&mut command, 7);
    }
    // The guest itself allows no data and no more descriptors.
    let limits = "sd zero, 0(sp); sd zero, 8(sp); li a7, 164; mv a1, sp; li a0, 2; ecall; li a0, 7; ecall";
    let scene = Scene::new(&format!("{limits}; {}", exits_with(7)));
    (0..3).for_each(|_| runs_silently(&mut scene.command(&[]), 7));
}

#[test]
fn it_is_not_used_where_another_user_could_write() {
    let scene = Scene::warm();
    let (file, parent) = (scene.files().remove(0), scene.folder.path("parent"));
    for (path, mode, is_used) in [
        (&scene.cache(), 0o770, false),
        (&scene.cache(), 0o1777, false),
        (&parent, 0o757, false),
        (&parent, 0o1777, true),
        (&file, 0o666, false),
    ] {
        set_mode(path, mode);
        assert_eq!(scene.units(&[], 7).cached > 0, is_used, "{} with mode {mode:o}", path.display());
        set_mode(path, 0o700);
    }
}

#[test]
fn it_evicts_its_own_files_and_no_others() {
    let mut scene = Scene::warm();
    let keepsake = scene.folder.file("parent/rvrun/notes.code", &[0; 100_000]);
    for number in 0..12 {
        scene.program = scene.folder.program("guest", Linking::Static, &format!("li a0, {number}; {EXIT}"));
        runs_silently(&mut scene.command(&["--cache-size=16K"]), number);
        assert!(scene.files().len() <= 5 && keepsake.exists());
    }
    let info = scene.command(&["--cache=info"]).output().unwrap();
    assert!(text(&info.stdout).contains(&format!("files:  {}\n", scene.files().len() - 1)));
    runs_silently(&mut scene.command(&["--cache=clear"]), 0);
    assert_eq!(scene.files(), [keepsake]);
}
