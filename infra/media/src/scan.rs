//! Reads QR codes.

use std::io::Cursor;

use image::{ImageReader, ImageResult, Limits};

const MAX_SIDE: u32 = 1280;

/// Returns the text of each QR code in a picture.
pub fn texts(file: &[u8]) -> ImageResult<Vec<String>> {
    let mut reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let mut limits = Limits::default();
    limits.max_image_width = Some(MAX_SIDE);
    limits.max_image_height = Some(MAX_SIDE);
    reader.limits(limits);
    let grey = reader.decode()?.into_luma8();
    let width = grey.width() as usize;
    let height = grey.height() as usize;
    let mut prepared = rqrr::PreparedImage::prepare_from_greyscale(width, height, |x, y| grey.as_raw()[y * width + x]);
    Ok(prepared.detect_grids().iter().filter_map(|grid| Some(grid.decode().ok()?.1)).collect())
}
