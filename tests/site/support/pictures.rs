use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::{ImageEncoder, ImageFormat, Rgb, RgbImage};

use super::Client;

/// Returns a photo like one from a camera that was held upright. The pixels are stored sideways, red on the left and
/// blue on the right. The EXIF data says to rotate the photo clockwise, and has the text `LATITUDE 31N` in a GPS tag.
pub fn photo(format: ImageFormat, width: u32, height: u32) -> Vec<u8> {
    fn write(mut encoder: impl ImageEncoder, pixels: RgbImage) {
        let entries: [&[u8]; 6] = [
            b"MM\0*\0\0\0\x08\0\x02",
            b"\x01\x12\0\x03\0\0\0\x01\0\x06\0\0",
            b"\x88\x25\0\x04\0\0\0\x01\0\0\0\x26\0\0\0\0",
            b"\0\x01",
            b"\0\x12\0\x02\0\0\0\x0d\0\0\0\x38\0\0\0\0",
            b"LATITUDE 31N\0",
        ];
        encoder.set_exif_metadata(entries.concat()).unwrap();
        pixels.write_with_encoder(encoder).unwrap();
    }
    let pixels =
        RgbImage::from_fn(width, height, |x, _| if x < width / 2 { Rgb([255, 0, 0]) } else { Rgb([0, 0, 255]) });
    let mut file = Vec::new();
    match format {
        ImageFormat::Jpeg => write(JpegEncoder::new(&mut file), pixels),
        ImageFormat::Png => write(PngEncoder::new(&mut file), pixels),
        _ => write(WebPEncoder::new_lossless(&mut file), pixels),
    }
    file
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

impl Client {
    pub async fn upload(&self) -> String {
        self.send("POST", "/v1/images", photo(ImageFormat::Jpeg, 32, 16)).await.id()
    }

    /// Downloads the QR image at this path, and returns the text that it encodes.
    pub async fn scan(&self, path: &str) -> String {
        let image = image::load_from_memory(&self.download(path).await).unwrap().into_luma8();
        let side = image.width() as usize;
        let pixels = image.into_raw();
        let mut picture = rqrr::PreparedImage::prepare_from_greyscale(side, side, |x, y| pixels[y * side + x]);
        picture.detect_grids()[0].decode().unwrap().1
    }

    pub async fn download(&self, path: &str) -> Vec<u8> {
        let response = self.request("GET", path, Vec::new()).await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.bytes().await.unwrap().to_vec()
    }
}
