//! The release archive. It is laid out to be unpacked into /usr/local.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::build::{self, repository};
use crate::job::Succeed;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn archive() -> Result<PathBuf> {
    let rvrun = build::statically_linked()?;
    let (folder, name) = (build::target_folder().join("dist"), format!("rvrun-{VERSION}-x86_64-linux"));
    let root = folder.join(&name);
    _ = fs::remove_dir_all(&root);
    let add = |place: &str, sources: &[PathBuf]| {
        fs::create_dir_all(root.join(place))?;
        Command::new("cp").current_dir(repository()).arg("-r").args(sources).arg(root.join(place)).succeed().map(drop)
    };
    add("bin", &files_named(rvrun.parent().context("a file has a folder")?, &["rvrun"], &["d"])?)?;
    add("lib/binfmt.d", &["dist/binfmt.d/rvrun.conf".into()])?;
    add("share/doc/rvrun", &["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"].map(PathBuf::from))?;
    for (package, licenses) in licenses()? {
        add(&format!("share/doc/rvrun/licenses/{package}"), &licenses)?;
    }
    fs::create_dir_all(root.join("share/man/man1"))?;
    fs::write(root.join("share/man/man1/rvrun.1"), man_page(&Command::new(&rvrun).arg("--help").succeed()?))?;

    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "-czf"])
        .arg(&archive)
        .arg("-C")
        .arg(folder)
        .arg(name)
        .succeed()?;
    Ok(archive)
}

/// The files in `folder` whose names start with one of `prefixes` and have none of `extensions`.
fn files_named(folder: &Path, prefixes: &[&str], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
            && !extensions.iter().any(|extension| path.extension().is_some_and(|own| own == *extension))
    });
    Ok(paths)
}

/// The license files of each crate that is linked in.
fn licenses() -> Result<Vec<(String, Vec<PathBuf>)>> {
    let mut tree = Command::new(env!("CARGO"));
    tree.current_dir(repository()).args(["tree", "--package=rvrun", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let tree = tree.succeed()?;
    let packages: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)").replace(" v", "-")).collect();
    let usual = || env::home_dir().map(|home| home.join(".cargo"));
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(usual).context("set CARGO_HOME or HOME")?;
    let registries = files_named(&home.join("registry/src"), &[""], &[])?;
    let mut found = Vec::new();
    // The repository's own crates are listed with their paths.
    for package in packages.into_iter().filter(|package| !package.contains(' ')) {
        let source = registries.iter().map(|registry| registry.join(&package)).find(|source| source.exists());
        let source = source.with_context(|| format!("cannot find the source of {package}"))?;
        let files = files_named(&source, &["LICEN", "COPYING", "Notices"], &[])?;
        // Failing those, the manifest names the license and the authors.
        found.push((package, if files.is_empty() { vec![source.join("Cargo.toml")] } else { files }));
    }
    Ok(found)
}

/// Turns the text of `--help` into roff: a summary, a usage line, and sections of indented lines.
fn man_page(help: &str) -> String {
    let escaped = help.replace('\\', "\\e").replace('-', "\\-");
    let mut page = format!(".TH RVRUN 1 \"\" \"rvrun {VERSION}\"\n.nh\n.ad l\n");
    for paragraph in escaped.split("\n\n") {
        page += &match (paragraph.strip_prefix("Usage: "), paragraph.split_once(":\n")) {
            (Some(usage), _) => format!(".SH SYNOPSIS\n{usage}\n"),
            (None, None) => format!(".SH NAME\nrvrun \\- {paragraph}\n"),
            (None, Some((title, body))) => {
                let lines = body.lines().map(|line| match line.trim().split_once("  ") {
                    Some((option, meaning)) => format!(".TP\n.B {option}\n{}\n", meaning.trim()),
                    None if title == "Examples" => format!("{}\n.br\n", line.trim()),
                    None => format!("{}\n", line.trim()),
                });
                format!(".SH {}\n{}", title.to_uppercase(), lines.collect::<String>().trim_end_matches(".br\n"))
            }
        };
    }
    page + ".SH EXIT STATUS\nThe guest's status or signal, or 1 if the guest cannot start.\n\
            .SH SEE ALSO\nThe manual in share/doc/rvrun, where this page is installed.\n"
}
