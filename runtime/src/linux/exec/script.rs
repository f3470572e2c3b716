//! The `#!` line of a script, by Linux's rules.

/// Linux looks at no more of a file than this.
const LINE_LIMIT: usize = 255;

#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub interpreter: &'a [u8],
    /// All the rest, as one word.
    pub argument: Option<&'a [u8]>,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_blank(byte)).count()..]
}

/// Parses the start of a file. An argument may be cut short, but an interpreter's name may not.
pub fn parse(start: &[u8]) -> Option<Line<'_>> {
    let text = start[..start.len().min(LINE_LIMIT)].strip_prefix(b"#!")?;
    let line = skip_blanks(text.split(|&byte| byte == b'\n' || byte == 0).next()?);
    let name_length = line.iter().position(is_blank);
    let runs_on =
        start.get(LINE_LIMIT).is_some_and(|byte| !b" \t\n\0".contains(byte)) && line.len() == skip_blanks(text).len();
    if line.is_empty() || runs_on && name_length.is_none() {
        return None;
    }
    let (interpreter, rest) = line.split_at(name_length.unwrap_or(line.len()));
    let rest = skip_blanks(rest);
    let argument = rest.iter().rposition(|byte| !is_blank(byte)).map(|last| &rest[..=last]);
    Some(Line { interpreter, argument })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(start: &str) -> Option<(&str, Option<&str>)> {
        let text = |bytes| std::str::from_utf8(bytes).unwrap();
        parse(start.as_bytes()).map(|line| (text(line.interpreter), line.argument.map(text)))
    }

    #[test]
    fn the_rest_of_the_line_is_one_argument() {
        assert_eq!(words("#!/bin/sh\necho a"), Some(("/bin/sh", None)));
        assert_eq!(words("#! \t/usr/bin/env  a  b \t\n"), Some(("/usr/bin/env", Some("a  b"))));
        assert_eq!(words("#!/bin/sh "), Some(("/bin/sh", None)));
        assert_eq!(words("#!/bin/sh\r\n"), Some(("/bin/sh\r", None)));
    }

    #[test]
    fn a_line_needs_a_whole_name() {
        assert_eq!(words("#! \n/bin/sh"), None);
        assert_eq!(words("/bin/sh\n"), None);
        assert_eq!(words(&format!("#!/{}\n", "a".repeat(300))), None);
        let long = format!("#!/bin/sh {}\n", "a".repeat(300));
        assert_eq!(words(&long).unwrap().1.unwrap().len(), LINE_LIMIT - "#!/bin/sh ".len());
    }
}
