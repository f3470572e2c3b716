//! Counts and prints a suite's results.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

/// How many of a failure's last lines are printed. The log has them all.
const LINES_SHOWN: usize = 12;

pub struct Tally {
    suite: &'static str,
    logs: PathBuf,
    only: Vec<String>,
    rounds: u32,
    passed: usize,
    failed: Vec<String>,
}

impl Tally {
    pub fn new(suite: &'static str, logs: PathBuf, only: Vec<String>, rounds: u32) -> Self {
        Self { suite, logs, only, rounds, passed: 0, failed: Vec::new() }
    }

    /// Whether the command line asks for a case.
    pub fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }

    /// Runs a case, if it is wanted. An error's first line says why it failed.
    pub fn case<T>(&mut self, name: &str, mut test: impl FnMut() -> Result<T>) {
        if !self.wants(name) {
            return;
        }
        let start = Instant::now();
        let Err(error) = (0..self.rounds).try_for_each(|_| test().map(drop)) else {
            self.passed += 1;
            return println!("ok    {}: {name} ({:.1} s)", self.suite, start.elapsed().as_secs_f64());
        };
        let (text, log) =
            (format!("{error:#}"), self.logs.join(format!("{}-{}.log", self.suite, name.replace(['/', ' '], "-"))));
        let lines: Vec<_> = text.lines().collect();
        println!("FAIL  {}: {name}: {}", self.suite, lines.first().unwrap_or(&""));
        lines.iter().skip(lines.len().saturating_sub(LINES_SHOWN).max(1)).for_each(|line| println!("      | {line}"));
        if lines.len() > LINES_SHOWN && std::fs::write(&log, &text).is_ok() {
            println!("      all of it is in {}", log.display());
        }
        self.failed.push(name.to_owned());
    }

    /// Prints the totals, and says whether something ran and all of it passed.
    pub fn finish(self) -> bool {
        println!("{}: {} passed, {} failed {}", self.suite, self.passed, self.failed.len(), self.failed.join(" "));
        self.failed.is_empty() && self.passed != 0
    }
}
