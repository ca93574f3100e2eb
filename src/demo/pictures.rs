//! The demo's drawings. They are small, because each is decoded and scaled while the site starts.

use std::io::Write;

use anyhow::Result;
use futures_util::future::try_join_all;
use plaza_commands::images::NewPicture;
use plaza_domain::{ImageId, UserId};
use serde::Deserialize;

use super::once;
use crate::node::Node;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Picture {
    Brook,
    Buns,
    Dumplings,
    Hotpot,
    Noodles,
    Shopfront,
    Tea,
}

impl Picture {
    fn png(self) -> &'static [u8] {
        match self {
            Self::Brook => include_bytes!("pictures/brook.png"),
            Self::Buns => include_bytes!("pictures/buns.png"),
            Self::Dumplings => include_bytes!("pictures/dumplings.png"),
            Self::Hotpot => include_bytes!("pictures/hotpot.png"),
            Self::Noodles => include_bytes!("pictures/noodles.png"),
            Self::Shopfront => include_bytes!("pictures/shopfront.png"),
            Self::Tea => include_bytes!("pictures/tea.png"),
        }
    }
}

/// Uploads the pictures of one post, place or voucher, which `holder` names. An upload can have only one use.
pub(super) async fn upload(node: &Node, user: UserId, holder: &str, pictures: &[Picture]) -> Result<Vec<ImageId>> {
    let upload = |picture: Picture| async move {
        let mut file = tempfile::tempfile()?;
        file.write_all(picture.png())?;
        let context = once(node, user, &format!("{picture:?} for {holder}"));
        Ok(node.use_cases.images().upload(context, user, NewPicture { file, quota: None }).await?.value.id)
    };
    try_join_all(pictures.iter().copied().map(upload)).await
}
