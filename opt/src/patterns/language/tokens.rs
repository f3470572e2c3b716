//! Splits a file into words and marks.

use super::{Mistake, Parsed};

/// Both count from 1. A column is a character, and so is a tab.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub line: u32,
    pub column: u32,
}

/// The last token of a file is empty.
#[derive(Clone, Debug)]
pub struct Token {
    pub text: String,
    pub place: Place,
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$<>.-".contains(letter)
}

impl Token {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(is_in_word)
    }

    pub fn is_variable(&self) -> bool {
        self.text.starts_with('$')
    }

    pub fn mistake(&self, problem: impl Into<String>, hint: impl Into<String>) -> Mistake {
        Mistake::new(self.place, problem, hint)
    }

    pub fn is_not(&self, expected: &str, hint: impl Into<String>) -> Mistake {
        let found = if self.text.is_empty() { "the end of the file".into() } else { format!("`{}`", self.text) };
        self.mistake(format!("expected {expected}, found {found}"), hint)
    }
}

pub fn split(text: &str) -> Parsed<Vec<Token>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut tokens = Vec::<Token>::new();
    let mut place = Place { line: 1, column: 1 };
    for (content, line) in text.split(['\n', '\r']).zip(1..) {
        let mut in_word = false;
        place = Place { line, column: 1 };
        for letter in content.split("//").next().unwrap_or(content).chars() {
            let was_in_word = std::mem::replace(&mut in_word, is_in_word(letter));
            match tokens.last_mut() {
                Some(word) if was_in_word && in_word => word.text.push(letter),
                _ if in_word || "{}(),=".contains(letter) => tokens.push(Token { text: letter.into(), place }),
                _ if letter.is_whitespace() => {}
                _ => {
                    let hint = "comments start with `//`, variables with `$`, and nothing ends an op";
                    return Err(Mistake::new(place, format!("unexpected `{}`", letter.escape_debug()), hint));
                }
            }
            place.column += 1;
        }
    }
    tokens.push(Token { text: String::new(), place });
    Ok(tokens)
}
