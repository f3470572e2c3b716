//! The text of /proc/PID/maps and smaps.

use std::ops::Range;

use crate::debug::FileMapping;

/// The column at which a mapping's name starts.
const NAME_COLUMN: usize = 73;

/// The range and the name on a line that starts a mapping.
fn heading(line: &[u8]) -> Option<(Range<u64>, &[u8])> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = std::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    Some((range, fields.nth(4).unwrap_or_default().trim_ascii_start()))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}

/// The file that is mapped at an address.
pub fn file_at(maps: &[u8], address: u64) -> Option<FileMapping> {
    let line = lines(maps).find(|line| heading(line).is_some_and(|(range, _)| range.contains(&address)))?;
    let (range, mut name) = heading(line)?;
    let offset = u64::from_str_radix(std::str::from_utf8(line.split(|&byte| byte == b' ').nth(2)?).ok()?, 16).ok()?;
    let mut path = Vec::new();
    while let [first, rest @ ..] = name {
        let escaped_newline = name.strip_prefix(b"\\012");
        path.push(if escaped_newline.is_some() { b'\n' } else { *first });
        name = escaped_newline.unwrap_or(rest);
    }
    path.starts_with(b"/").then_some(FileMapping { range, offset, path })
}

/// Keeps the mappings below `limit`, and gives each nameless one that overlaps a label its name.
pub fn of_guest(text: &[u8], limit: u64, labels: &[(Range<u64>, &str)]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    for line in lines(text) {
        let line_start = kept.len();
        let heading = heading(line);
        if heading.as_ref().is_some_and(|(range, _)| range.start >= limit) {
            break;
        }
        kept.extend_from_slice(line);
        if let Some((range, b"")) = heading
            && let Some((_, label)) = labels.iter().find(|(part, _)| part.start < range.end && range.start < part.end)
        {
            kept.resize(kept.len().max(line_start + NAME_COLUMN), b' ');
            kept.extend_from_slice(label.as_bytes());
        }
        kept.push(b'\n');
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: &str = "00010000-00012000 r-xp 00000000 fe:00 12                                 /a b\\012c\n";
    const NAMELESS: &str = "00012000-00033000 rw-p 00000000 00:00 0 \n";
    const OWN: &str = "55ede445a000-55ede445c000 r--p 00000000 fe:00 247030                     /usr/bin/rvrun\n";

    #[test]
    fn only_the_guests_mappings_show() {
        let text = [PROGRAM, "Size: 8 kB\n", NAMELESS, OWN, "Size: 8 kB\n"].concat();
        let heap = "00012000-00033000 rw-p 00000000 00:00 0                                  [heap]\n";
        let shown = of_guest(text.as_bytes(), 1 << 46, &[(0x13000..0x14000, "[heap]")]);
        assert_eq!(String::from_utf8(shown).unwrap(), [PROGRAM, "Size: 8 kB\n", heap].concat());
    }

    #[test]
    fn a_files_name_may_hold_spaces_and_newlines() {
        let text = [PROGRAM, NAMELESS].concat();
        assert_eq!(file_at(text.as_bytes(), 0x11000).unwrap().path, b"/a b\nc");
        assert!(file_at(text.as_bytes(), 0x12000).is_none());
    }
}
