//! The ways to pay, and the kinds of browser that decide between them.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Method {
    /// The provider's own page. For Alipay, it is the one for desktops.
    #[default]
    Page,
    /// Alipay's page for phones.
    Wap,
    /// A QR code that the buyer scans with WeChat.
    Native,
    /// A page that opens WeChat from another browser on a phone.
    H5,
    /// A dialog in WeChat's own browser.
    Jsapi,
    /// A dialog in a WeChat mini-program.
    MiniProgram,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Browser {
    Desktop,
    Phone,
    /// WeChat's own browser, which opens neither Alipay nor WeChat Pay's H5 page.
    Wechat,
    MiniProgram,
}

impl Browser {
    pub const ALL: [Self; 4] = [Self::Desktop, Self::Phone, Self::Wechat, Self::MiniProgram];

    pub fn of(user_agent: &str) -> Self {
        let agent = user_agent.to_ascii_lowercase();
        match agent.contains("micromessenger") {
            true if agent.contains("miniprogram") => Self::MiniProgram,
            true => Self::Wechat,
            false if ["mobile", "android"].iter().any(|sign| agent.contains(sign)) => Self::Phone,
            false => Self::Desktop,
        }
    }
}
