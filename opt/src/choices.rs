//! The values of `--passes` and `--host-mattr`, which both commands take.

use crate::{PASSES, Pipeline};
use rvrun_host::{FEATURES, Feature, FeatureError};
use rvrun_ir::text::no_such;

/// A list names something that does not exist. The message has a hint.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ChoiceError(String);

fn unknown<'a>(kind: &str, word: &str, known: impl Iterator<Item = &'a str>, option: &str) -> ChoiceError {
    ChoiceError(no_such(kind, word, known, &format!("{option}=help")))
}

impl Pipeline {
    /// Applies a list such as `none,+mem-copy`. For `help` it returns the text to print.
    pub fn switch_passes(&mut self, list: &str) -> Result<Option<String>, ChoiceError> {
        if list == "help" {
            let rows = PASSES.iter().map(|pass| format!("  {:<14} {}\n", pass.name, pass.summary));
            return Ok(Some(format!("Passes:\n{}", rows.collect::<String>())));
        }
        let names = PASSES.iter().map(|pass| pass.name);
        self.passes = self.passes.changed(list).map_err(|error| unknown("pass", &error.0, names, "--passes"))?;
        Ok(None)
    }

    /// Applies a list such as `-avx2,-popcnt`. For `help` it returns the text to print.
    pub fn switch_host_features(&mut self, list: &str) -> Result<Option<String>, ChoiceError> {
        if list == "help" {
            let rows: String = FEATURES.iter().map(describe).collect();
            return Ok(Some(format!("Host features, with + where this processor has them:\n{rows}")));
        }
        self.host = self.host.changed(list).map_err(|error| match error {
            FeatureError::Unknown(name) => {
                unknown("host feature", &name, FEATURES.iter().map(|row| row.name), "--host-mattr")
            }
            FeatureError::Missing(name) => ChoiceError(format!("this processor lacks `{name}`")),
        })?;
        Ok(None)
    }
}

fn describe(feature: &Feature) -> String {
    let implied: Vec<_> = FEATURES.iter().filter(|row| feature.implies.contains(row.bit)).map(|row| row.name).collect();
    let implies = if implied.is_empty() { String::new() } else { format!("; implies {}", implied.join(", ")) };
    let mark = if feature.bit.detected() == feature.bit { '+' } else { '-' };
    format!("  {mark}{:<13} {}{implies}\n", feature.name, feature.description)
}
