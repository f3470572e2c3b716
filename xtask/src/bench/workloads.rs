//! What is timed: Debian's own builds of real programs.

pub struct Workload {
    pub group: &'static str,
    pub name: &'static str,
    /// The program's path in a tree, and its arguments. It runs in the folder of the inputs.
    pub command: &'static [&'static str],
}

pub const PACKAGES: &[&str] = &[
    "brotli",
    "coreutils",
    "dash",
    "gawk",
    "gzip",
    "jq",
    "libopenblas0-pthread",
    "lld-19",
    "lzip",
    "openssl",
    "perl-base",
    "pigz",
    "python3-numpy",
    "ripgrep",
    "ruby3.3",
    "sed",
    "sox",
    "vorbis-tools",
];

const fn workload(group: &'static str, name: &'static str, command: &'static [&'static str]) -> Workload {
    Workload { group, name, command }
}

/// The group whose runs are so short that each is repeated.
pub const SHORT: &str = "start";

#[rustfmt::skip]
pub const WORKLOADS: &[Workload] = &[
    workload("integer", "gawk", &["usr/bin/gawk", "{ for (i = 1; i <= NF; i++) seen[tolower($i)]++ } END { print length(seen) }", "text", "text"]),
    workload("integer", "ruby", &["usr/bin/ruby3.3", "--disable-gems", "-e", "p File.binread('text', 1_000_000).scan(/\\w+/).tally.sort_by { |w, n| [-n, w] }.map { |w, n| w.size * n }.sum"]),
    workload("integer", "jq", &["usr/bin/jq", "-n", "[range(60000)] | map({key: tostring, value: (. * 7919 % 1000)}) | group_by(.value) | map(length) | add"]),
    workload("integer", "gzip", &["usr/bin/gzip", "-9nc", "text"]),
    workload("integer", "brotli", &["usr/bin/brotli", "-c", "-q", "9", "text"]),
    workload("integer", "lzip", &["usr/bin/lzip.lzip", "-c", "-2", "text"]),
    workload("integer", "lld", &["usr/lib/llvm-19/bin/ld.lld", "--threads=1", "-r", "--whole-archive", "libc.a", "-o", "-"]),
    workload("integer", "ripgrep", &["usr/bin/rg", "-j1", "--count-matches", "(?i)\\b[a-z]+_\\w+\\(", "text", "text", "text", "text"]),
    workload("integer", "pigz, 2 threads", &["usr/bin/pigz", "-p2", "-9nc", "text", "text"]),
    workload("float", "sox", &["usr/bin/sox", "-R", "sound.wav", "-t", "raw", "-", "rate", "-v", "32000", "reverb", "equalizer", "1000", "2q", "-3"]),
    workload("float", "oggenc", &["usr/bin/oggenc", "--quiet", "--serial", "1", "-o", "-", "sound.wav"]),
    workload("vector", "openssl gmac", &["usr/bin/openssl", "mac", "-cipher", "AES-128-GCM", "-macopt", "hexkey:000102030405060708090a0b0c0d0e0f", "-macopt", "hexiv:000102030405060708090a0b", "-in", "large", "GMAC"]),
    workload("vector", "numpy", &["usr/bin/python3.13", "-c", "import numpy as n; a = n.arange(490000.).reshape(700, 700) % 5; print((a @ a @ a).sum())"]),
    workload(SHORT, "ls", &["usr/bin/ls", "text"]),
    workload(SHORT, "dash", &["usr/bin/dash", "-c", "echo $((6 * 7))"]),
    workload(SHORT, "sed", &["usr/bin/sed", "s/[a-z]*/(&)/;20q", "text"]),
    workload(SHORT, "perl", &["usr/bin/perl", "-Mstrict", "-e", "print 6 * 7"]),
    workload(SHORT, "ruby, start", &["usr/bin/ruby3.3", "--disable-gems", "-e", "p 6 * 7"]),
];
