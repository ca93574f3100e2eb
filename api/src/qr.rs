//! QR images.

use axum::http::header;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use qrcode::render::svg;
use qrcode::{Color, QrCode};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::parameters::is_second;
use crate::problem::{ApiResult, Problem};

const PIXELS_PER_MODULE: usize = 12;
/// The width of the white border that the QR standard requires, in modules (the code's small squares).
const MARGIN: usize = 4;

pub(crate) type Qr = ([(header::HeaderName, &'static str); 2], Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct QrQuery {
    /// `png` (the default) or `svg`.
    format: Option<String>,
}

impl QrQuery {
    pub fn image(&self, text: &str) -> ApiResult<Qr> {
        let code = QrCode::new(text).map_err(Problem::fault)?;
        let (kind, image) = match is_second("format", &self.format, ["png", "svg"])? {
            false => ("image/png", png(&code).map_err(Problem::fault)?),
            true => ("image/svg+xml", code.render::<svg::Color>().build().into_bytes()),
        };
        Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "private, no-store")], image))
    }
}

/// Returns a QR code as a `data:` URL, or `None` if the text is too long for one.
pub(crate) fn data_url(text: &str) -> Option<String> {
    let image = QrCode::new(text).ok()?.render::<svg::Color>().build();
    Some(format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(image)))
}

fn png(code: &QrCode) -> Result<Vec<u8>, png::EncodingError> {
    let side = (code.width() + 2 * MARGIN) * PIXELS_PER_MODULE;
    let module = |pixel: usize| (pixel / PIXELS_PER_MODULE).checked_sub(MARGIN).filter(|module| *module < code.width());
    let is_dark =
        |index: usize| module(index % side).zip(module(index / side)).is_some_and(|at| code[at] == Color::Dark);
    let pixels = Vec::from_iter((0..side * side).map(|index| if is_dark(index) { 0 } else { 255 }));
    let mut image = Vec::new();
    let mut writer = png::Encoder::new(&mut image, side as u32, side as u32).write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish().map(|()| image)
}
