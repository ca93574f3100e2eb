//! Changing what the site says about itself.

use std::fs::File;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use plaza_domain::UserId;
use plaza_domain::site::{Policy, SiteCommand, SiteProfile};
use plaza_media::picture::Sides;

use crate::images::Images;
use crate::{CommandResult, Context, Engine, UnitOfWork, UseCases};

/// The logo is stored in its event. Even a picture that cannot be compressed fits into an event at this size.
const OF_A_LOGO: Sides = Sides(192, 192);

#[derive(Clone)]
pub struct SiteEditor {
    engine: Engine,
    images: Images,
}

impl UseCases {
    pub fn site_editor(&self) -> &SiteEditor {
        self.shared(|with| SiteEditor { engine: with.engine.clone(), images: self.images().clone() })
    }
}

impl SiteEditor {
    pub async fn change(&self, context: Context, command: SiteCommand) -> CommandResult<bool> {
        self.engine.run(context, move |work| work.execute::<SiteProfile>(SiteProfile::ID, command.clone())).await
    }

    /// Publishes a policy, and returns its version. The same text keeps its version.
    pub async fn publish(
        &self,
        context: Context,
        policy: Policy,
        body: String,
        replaces: Option<u32>,
    ) -> CommandResult<u32> {
        let command = SiteCommand::Publish { policy, body, replaces };
        let unit = move |work: &mut UnitOfWork<'_>| {
            let before = work.read::<SiteProfile>(SiteProfile::ID)?.versions.of(policy).unwrap_or(0);
            Ok(before + u32::from(work.execute::<SiteProfile>(SiteProfile::ID, command.clone())?))
        };
        self.engine.run(context, unit).await
    }

    pub async fn set_logo(&self, context: Context, admin: UserId, file: File) -> CommandResult<bool> {
        let logo = self.images.prepare(admin, file, OF_A_LOGO).await?.thumbnail;
        self.change(context, SiteCommand::SetLogo(Some(BASE64_STANDARD.encode(logo)))).await
    }
}
