//! Aligned columns, in bounded memory.

use std::io::{self, Write};

use anstyle::Style;
use tocsin_config::printable;
use unicode_width::UnicodeWidthStr;

/// Rows are measured this many at a time. A column only ever widens.
const BATCH: usize = 1000;

/// `N` columns, each with a style. A column that is empty in every row takes no room.
pub(crate) struct Table<const N: usize> {
    styles: [Style; N],
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(styles: [Style; N]) -> Self {
        Self {
            styles,
            widths: [0; N],
        }
    }

    pub(crate) fn write(
        mut self,
        out: &mut dyn Write,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let one_line = |cell: String| printable(&cell).replace(['\n', '\t'], " ");
        let mut rows = rows.into_iter().map(|row| row.map(one_line)).peekable();
        while rows.peek().is_some() {
            let batch: Vec<_> = rows.by_ref().take(BATCH).collect();
            for row in &batch {
                for (width, cell) in self.widths.iter_mut().zip(row) {
                    *width = cell.width().max(*width);
                }
            }
            batch.iter().try_for_each(|row| self.write_row(out, row))?;
        }
        Ok(())
    }

    fn write_row(&self, out: &mut dyn Write, row: &[String; N]) -> io::Result<()> {
        // Padding is written only before a cell, so that no line ends in spaces.
        let mut padding = 0;
        for ((cell, style), &width) in row.iter().zip(self.styles).zip(&self.widths) {
            if !cell.is_empty() {
                write!(out, "{}{style}{cell}{style:#}", " ".repeat(padding))?;
                padding = 0;
            }
            if width > 0 {
                padding += width - cell.width() + 2;
            }
        }
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_cells_stay_text() {
        let rows = [
            ["日本", "", "a\nb", "x"],
            ["\x1b", "", "", "y"],
            ["abcde", "", "c", ""],
        ];
        let mut out = Vec::new();
        let table = Table::new([Style::new(); 4]);
        table
            .write(&mut out, rows.map(|row| row.map(String::from)))
            .unwrap();
        let expected = "日本   a b  x\n\u{fffd}           y\nabcde  c\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
