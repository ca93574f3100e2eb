//! What a picture or an imported file may hold.

use std::io::Cursor;

use plaza::settings::Role;
use plaza_media::picture::{self, PictureError, Sides};
use plaza_media::scan;
use png::{BitDepth, ColorType};

use crate::support::TestApp;

/// A PNG with a header and no pixels. One that is found damaged has passed the limits, without the cost of decoding.
fn claiming(width: u32, height: u32, depth: BitDepth) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(ColorType::Rgba);
    encoder.set_depth(depth);
    encoder.write_header().unwrap().write_chunk(png::chunk::IDAT, &[0; 8]).unwrap();
    file
}

#[test]
fn a_picture_has_only_so_many_pixels() {
    for (width, height, depth) in
        [(13_000, 5000, BitDepth::Eight), (1, 30_000, BitDepth::Eight), (6500, 5000, BitDepth::Sixteen)]
    {
        let refusal = |height| picture::prepare(Cursor::new(claiming(width, height, depth)), Sides(8, 8)).err();

        assert!(matches!(refusal(height), Some(PictureError::Damaged(_))), "{width} by {height}");
        assert!(matches!(refusal(height + 1), Some(PictureError::TooLarge(..) | PictureError::TooDeep)));
    }
}

#[test]
fn a_picture_to_scan_has_1280_pixels_on_a_side() {
    let is_read = |(width, height): (u32, u32)| {
        let white = image::GrayImage::from_pixel(width, height, image::Luma([255]));
        let mut file = Cursor::new(Vec::new());
        white.write_to(&mut file, image::ImageFormat::Png).unwrap();
        scan::texts(file.get_ref()).is_ok()
    };

    assert_eq!([(1280, 16), (16, 1280), (1281, 16), (16, 1281)].map(is_read), [true, true, false, false]);
}

#[tokio::test]
async fn a_file_of_places_is_read_up_to_its_limits() {
    let app = TestApp::with(&[Role::Commands], &[]).await;
    let titled = |header_row: usize| "Spring list\n".repeat(header_row - 1) + "name,category\nPool,sport\n";
    let with_id = |chars: usize| format!("id,name\n{},Pool\n", "a".repeat(chars));
    let nested =
        |depth: usize| format!(r#"[{{"name": "Pool", "extra": {}{}}}]"#, "[".repeat(depth - 2), "]".repeat(depth - 2));

    for (file, status, created) in [
        (titled(50), 200, Some(1)),
        (titled(51), 400, None),
        (with_id(255), 200, Some(1)),
        (with_id(256), 200, Some(0)),
        (nested(127), 200, Some(1)),
        (nested(128), 400, None),
    ] {
        let answer = app.admin.send("POST", "/v1/admin/imports/places?dry_run", file.clone()).await;
        assert_eq!((answer.status, answer.body["created"].as_u64()), (status, created), "{file}: {}", answer.body);
    }
}
