//! The benchmark's results as a Markdown table and as an SVG chart.

use std::fmt::{self, Display};

pub const HEADING: &str =
    "| Group | Program | QEMU, s | Host | Cold | Warm | Cold, in CPU time |\n|---|---|--:|--:|--:|--:|--:|";

pub struct Row {
    pub group: &'static str,
    pub name: &'static str,
    pub qemu_seconds: Option<f64>,
    /// How many times faster than QEMU, in the order of the heading.
    pub speedups: [f64; 4],
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.qemu_seconds.map_or(String::new(), |seconds| format!("{seconds:.3}"));
        write!(out, "| {} | {} | {seconds} |", self.group, self.name)?;
        self.speedups.iter().try_for_each(|speedup| write!(out, " {speedup:.1} |"))
    }
}

/// Each group's geometric means.
pub fn means(rows: &[Row]) -> impl Iterator<Item = Row> {
    rows.chunk_by(|a, b| a.group == b.group).map(|group| {
        let mean =
            |column: usize| (group.iter().map(|row| row.speedups[column].ln()).sum::<f64>() / group.len() as f64).exp();
        Row { group: group[0].group, name: "**mean**", qemu_seconds: None, speedups: std::array::from_fn(mean) }
    })
}

/// A pair of bars for each row, cold and warm, beside a line for QEMU.
pub fn chart(rows: &[Row]) -> String {
    const BARS: [(usize, &str, &str); 2] = [(1, "cold", "#8fb8de"), (2, "warm", "#1f5f9f")];
    const LEFT: f64 = 190.0;
    const TOP: usize = 50;
    const PITCH: usize = 30;
    let longest = rows.iter().flat_map(|row| BARS.map(|bar| row.speedups[bar.0])).fold(1.0, f64::max);
    let (scale, bottom) = (480.0 / longest, TOP + PITCH * rows.len());
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="12">"#,
            bottom + 24
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="10" y="24" font-size="15">Times faster than QEMU</text>"#.into(),
    ];
    for (index, (column, label, colour)) in BARS.into_iter().enumerate() {
        let x = 540 + 70 * index;
        lines.push(format!(
            r#"<rect x="{x}" y="14" width="11" height="11" fill="{colour}"/><text x="{}" y="24">{label}</text>"#,
            x + 16
        ));
        for (row, y) in rows.iter().zip((TOP + 12 * index..).step_by(PITCH)) {
            let width = row.speedups[column] * scale;
            lines.push(format!(r#"<rect x="{LEFT}" y="{y}" width="{width:.0}" height="11" fill="{colour}"/>"#));
            lines.push(format!(
                r#"<text x="{:.0}" y="{}" font-size="10">{:.1}</text>"#,
                LEFT + width + 4.0,
                y + 9,
                row.speedups[column]
            ));
        }
    }
    for (row, y) in rows.iter().zip((TOP + 16..).step_by(PITCH)) {
        lines.push(format!(
            r#"<text x="10" y="{y}" fill="gray">{}</text><text x="70" y="{y}">{}</text>"#,
            row.group, row.name
        ));
    }
    let x = LEFT + scale;
    lines.push(format!(
        r#"<path d="M{x:.0} {}V{bottom}" stroke="black"/><text x="{x:.0}" y="{}" text-anchor="middle">QEMU</text>"#,
        TOP - 6,
        bottom + 14
    ));
    lines.join("\n") + "\n</svg>\n"
}
