//! The stylesheet, scripts and icons, which are part of the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../assets/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "chat.js",
    "clock.js",
    "compose.js",
    "conflict.js",
    "deals.js",
    "drafts.js",
    "entry.js",
    "fields.js",
    "forms.js",
    "import.js",
    "import-words.js",
    "live.js",
    "locate.js",
    "page.js",
    "pay.js",
    "phase.js",
    "pictures.js",
    "proof.js",
    "purchase.js",
    "refresh.js",
    "sale.js",
    "scan.js",
    "search.js",
    "session.js",
    "sha256.js",
    "share.js",
    "sign-in.js",
    "stepper.js",
    "terms.js",
    "toggle.js",
    "values.js",
    "void.js",
    "wechat-pay.js",
    "words.js",
    "icons.svg",
    "logo.svg",
    "plaza.css"
];

/// The URL path of the assets. The path contains a hash of their content, so browsers can cache them until they change.
pub(crate) static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let mut digest = blake3::Hasher::new();
    FILES.iter().for_each(|(_, content)| _ = digest.update(content.as_bytes()));
    format!("/assets/{:.12}", digest.finalize().to_hex())
});

pub(crate) fn router() -> Router {
    let logo = async || Redirect::temporary(&format!("{}/logo.svg", *FOLDER));
    Router::new().route("/assets/{version}/{name}", get(serve)).route("/favicon.ico", get(logo))
}

async fn serve(Path((version, name)): Path<(String, String)>) -> Response {
    let Some((_, content)) = FILES.iter().find(|file| file.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    // During a rolling deploy, a page from another release may ask this node for that release's assets. This node has
    // only its own files, which must not be cached under the other release's path.
    let is_own = FOLDER.strip_prefix("/assets/") == Some(&version);
    let kept = if is_own { "public, max-age=31536000, immutable" } else { "no-store" };
    (
        [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, kept), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")],
        *content,
    )
        .into_response()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_in_the_folder_is_served() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")).unwrap() {
            let name = entry.unwrap().file_name();
            assert!(super::FILES.iter().any(|(served, _)| name == *served), "{name:?}");
        }
    }
}
