//! Writing to the terminal and to files.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Spells out the characters that a terminal would act on or not show.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// JSON in ASCII alone, so that a terminal acts on none of its names.
pub fn ascii_json(value: &serde_json::Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x7F) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("{value:#}").encode_utf16().map(escape).collect()
}

/// Prints one line. Once the reader has gone the line is dropped, so that the command still writes
/// its files and ends with its own status.
pub fn print_line(line: &str) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Formats one line and prints it as plain text, whatever names it holds.
macro_rules! say {
    ($($message:tt)+) => {
        $crate::output::print_line(&$crate::output::printable(&format!($($message)+)))
    };
}
pub(crate) use say;

/// Prints a title and indented columns. The columns from `first_number` on align right.
pub fn table<const N: usize>(
    title: &str,
    first_number: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    const WIDEST_PADDING: usize = 48;
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| printable(&cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.max().unwrap_or(0).min(WIDEST_PADDING)
    });
    say!("{title}")?;
    for row in &rows {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            line += &if column < first_number {
                format!("  {cell:<width$}")
            } else {
                format!("  {cell:>width$}")
            };
        }
        print_line(line.trim_end())?;
    }
    Ok(())
}

type Writer<'a> = BufWriter<&'a File>;

/// Writes a file whole or not at all: what was there stays until the new contents are complete.
pub fn write_file(path: &Path, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
    replace(path, write).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
    let fill = |file: &File| -> Result<()> {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    let (path, permissions) = match fs::metadata(path) {
        // A device or a pipe is written to, never replaced.
        Ok(old) if !old.is_file() => return fill(&File::options().write(true).open(path)?),
        Ok(old) => (fs::canonicalize(path)?, Some(old.permissions())),
        Err(_) => (std::path::absolute(path)?, None),
    };
    let folder = path.parent().context("it is not a file's path")?;
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
