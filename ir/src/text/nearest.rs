//! Hints for misspelled names.

/// The candidate that is fewest edits away from `word`, if it is near enough to be what was meant.
pub fn nearest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let distance = |other: &str| {
        let mut row: Vec<usize> = (0..=other.len()).collect();
        for letter in word.bytes() {
            let mut diagonal = row[0];
            row[0] += 1;
            for (index, other_letter) in other.bytes().enumerate() {
                let best = (diagonal + usize::from(letter != other_letter)).min(row[index].min(row[index + 1]) + 1);
                diagonal = std::mem::replace(&mut row[index + 1], best);
            }
        }
        row[other.len()]
    };
    let scored = candidates.into_iter().map(|candidate| (distance(candidate.as_ref()), candidate));
    scored.min_by_key(|scored| scored.0).filter(|scored| scored.0 <= word.len().min(6) / 2).map(|scored| scored.1)
}

/// What to do about a `word` that is none of the `known` ones, which `command` lists.
pub fn hint<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>, command: &str) -> String {
    nearest(word, known).map_or(format!("`{command}` lists them"), |near| format!("did you mean `{}`?", near.as_ref()))
}

/// The whole message about such a word.
pub fn no_such<S: AsRef<str>>(kind: &str, word: &str, known: impl IntoIterator<Item = S>, command: &str) -> String {
    format!("there is no {kind} `{}`; {}", word.escape_debug(), hint(word, known, command))
}
