//! NumPy's .npy and .npz files.

use std::io::{BufReader, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use tenon::{DType, TensorView};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::array::{self, Array, element_size};

/// NumPy's letter for a type. It has none for bf16.
fn type_char(dtype: DType) -> Option<TypeChar> {
    use DType::*;
    match dtype {
        Bool => Some(TypeChar::Bool),
        U8 | U16 | U32 | U64 => Some(TypeChar::Uint),
        I8 | I16 | I32 | I64 => Some(TypeChar::Int),
        F16 | F32 | F64 => Some(TypeChar::Float),
        _ => None,
    }
}

fn element_type(header: &NpyHeader) -> Result<(DType, Endianness)> {
    if let npyz::DType::Plain(plain) = header.dtype() {
        for &dtype in DType::ALL {
            if type_char(dtype) == Some(plain.type_char())
                && plain.num_bytes() == Some(element_size(dtype))
            {
                return Ok((dtype, plain.endianness()));
            }
        }
    }
    bail!(
        "the array's type is {}; expected bools, integers or floats of up to 64 bits",
        header.dtype().descr()
    )
}

fn to_row_major(column_major: &[u8], shape: &[usize], strides: &[u64], size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(column_major.len());
    for mut index in 0..column_major.len() / size {
        let mut offset = 0;
        for (length, &stride) in shape.iter().zip(strides).rev() {
            offset += index % length * stride as usize;
            index /= length;
        }
        bytes.extend_from_slice(&column_major[offset * size..][..size]);
    }
    bytes
}

pub fn read_array(reader: impl Read) -> Result<Array> {
    let mut reader = BufReader::new(reader);
    let header = NpyHeader::from_reader(&mut reader).context("expected a NumPy array")?;
    let (dtype, endianness) = element_type(&header)?;
    let shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
    let length = array::byte_length(dtype, &shape)?;
    // Memory grows with the data that is there, not with what the header claims. Asking for one
    // more byte reaches the end, where an archive checks its checksum.
    let mut bytes = Vec::new();
    reader
        .take((length as u64).saturating_add(1))
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() == length,
        "the data is {} than the {length} bytes of {dtype}{shape:?}",
        if bytes.len() < length {
            "shorter"
        } else {
            "longer"
        }
    );
    let size = element_size(dtype);
    if endianness != Endianness::of_machine() && endianness != Endianness::Irrelevant {
        bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = to_row_major(&bytes, &shape, header.strides(), size);
    }
    Ok(Array {
        dtype,
        shape,
        bytes,
    })
}

/// The arrays of an .npz file, under the keys that `numpy.load` gives them.
pub fn read_archive(reader: impl Read + Seek) -> Result<Vec<(String, Array)>> {
    let mut archive = ZipArchive::new(reader).context("expected a NumPy archive")?;
    (0..archive.len())
        .map(|index| {
            let entry = archive.by_index(index)?;
            let name = entry.name()?;
            let key = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
            let array = read_array(entry).with_context(|| format!("array '{key}'"))?;
            Ok((key, array))
        })
        .collect()
}

/// A tensor's key in an archive: its name, with %XX for what would make unpacking the archive
/// unsafe. Slashes stay unless they lead out of the folder.
pub fn archive_key(name: &str) -> String {
    let mut folders = name.split('/').rev().skip(1);
    let escapes = folders.any(|folder| matches!(folder, "" | "." | "..") || folder.contains(':'));
    let mut key = String::new();
    for character in name.chars() {
        if character.is_ascii_control()
            || matches!(character, '%' | '\\')
            || (escapes && character == '/')
        {
            key += &format!("%{:02X}", character as u8);
        } else {
            key.push(character);
        }
    }
    key
}

fn write_array(writer: &mut impl Write, tensor: TensorView<'_>) -> Result<()> {
    let Some(letter) = type_char(tensor.dtype()) else {
        let widened: Vec<_> = array::numbers(tensor)?
            .map(|number| number.to_f64() as f32)
            .collect();
        return write_array(writer, TensorView::new(tensor.shape(), &widened)?);
    };
    let size = element_size(tensor.dtype());
    let endianness = if size == 1 {
        Endianness::Irrelevant
    } else {
        Endianness::of_machine()
    };
    let shape: Vec<_> = tensor.shape().iter().map(|&size| size as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(
            format!("{endianness}{letter}{size}").parse()?,
        ))
        .shape(&shape)
        .writer(&mut *writer)
        .write_header_only()?;
    Ok(writer.write_all(tensor.as_bytes()?)?)
}

/// Writes an .npz file. bf16 is widened to float32, which holds it exactly.
pub fn write_archive<'a>(
    writer: impl Write + Seek,
    tensors: impl IntoIterator<Item = (&'a str, TensorView<'a>)>,
) -> Result<()> {
    let mut archive = ZipWriter::new(writer);
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .large_file(true);
    for (name, tensor) in tensors {
        let entry = archive_key(name) + ".npy";
        ensure!(
            entry.len() <= u16::MAX.into(),
            "a name of {} bytes is too long for an archive",
            name.len()
        );
        archive.start_file(entry, options)?;
        write_array(&mut archive, tensor)?;
    }
    archive.finish()?;
    Ok(())
}
