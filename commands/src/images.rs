//! Uploaded pictures, and avatars. The files are written before the event that refers to them.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::Arc;

use plaza_domain::account::Account;
use plaza_domain::image::{Image, ImageCommand, KEPT_UNUSED_FOR, Picture, Size};
use plaza_domain::{ImageId, Invalid, Refusal, UserId};
use plaza_eventsourcing::Error;
use plaza_identity::{Accounts, User};
use plaza_limiter::Quota;
use plaza_media::Files;
use plaza_media::picture::{self, PictureError, Prepared, Sides};
use plaza_scheduling::{Shares, background};
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::screening::{Screening, refuse_if_held};
use crate::{Abort, CommandError, CommandResult, Committed, Context, Engine, UnitOfWork, UseCases, earlier_answer};

const OF_A_POST: Sides = Sides(2048, 480);
const OF_AN_AVATAR: Sides = Sides(512, 128);

/// How many pictures one user may upload at once: enough for a post's pictures and an avatar.
pub const PICTURES_OF_ONE: usize = 21;

/// An uploaded file, and its owner's quota of pictures. The site's own pictures count against none.
pub struct NewPicture {
    pub file: File,
    pub quota: Option<Quota>,
}

#[derive(Clone)]
pub struct Images {
    pub(crate) engine: Engine,
    accounts: Accounts,
    pub(crate) files: Files,
    /// Limits decoding to half of the cores, so that the other half stays free for a rush of buyers.
    decoders: Arc<Semaphore>,
    /// Each user has one picture at a time at the decoders, so users take turns.
    turns: Shares,
    pub(crate) screening: Screening,
}

impl UseCases {
    pub fn images(&self) -> &Images {
        self.shared(|with| {
            Images::new(with.engine.clone(), with.accounts.clone(), with.files.clone(), self.screening().clone())
        })
    }
}

impl Images {
    pub(crate) fn new(engine: Engine, accounts: Accounts, files: Files, screening: Screening) -> Self {
        let decoders = Semaphore::new(plaza_scheduling::cores().div_ceil(2).min(4)).into();
        Self { engine, accounts, files, decoders, turns: Shares::new(1, PICTURES_OF_ONE), screening }
    }

    pub async fn upload(&self, context: Context, owner_id: UserId, new: NewPicture) -> CommandResult<Picture> {
        if let Some(earlier) = earlier_answer(&self.engine, context).await? {
            return Ok(earlier);
        }
        let picture @ Picture { id, width, height } = self.store(owner_id, new, OF_A_POST).await?;
        let expires_at = self.accounts.clock.now() + KEPT_UNUSED_FOR;
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Account>(owner_id)?.require_voice()?;
            work.create::<Image>(id, ImageCommand::Upload { owner_id, width, height, expires_at }).map(|()| picture)
        };
        self.keep_if(owner_id, id, self.engine.run(context, unit).await, |stored| stored.id == id).await
    }

    pub async fn set_avatar(&self, context: Context, user: UserId, new: Option<NewPicture>) -> CommandResult<User> {
        let set = async |id| {
            let Committed { value, position } = self.accounts.set_avatar(context, user, id).await?;
            Ok(Committed { value, position })
        };
        let Some(new) = new else { return set(None).await };
        if let Some(earlier) = earlier_answer(&self.engine, context).await? {
            let user = self.accounts.get(user).await?;
            return Ok(earlier.map(|()| user));
        }
        let id = self.store(user, new, OF_AN_AVATAR).await?.id;
        let screened = async {
            refuse_if_held("file", self.screening.pictures("avatar", user, "file", &[id]).await?)?;
            set(Some(id)).await
        };
        self.keep_if(user, id, screened.await, |user| user.avatar_id == Some(id)).await
    }

    /// Removes an uploaded picture, unless something uses it.
    pub async fn expire(&self, context: Context, id: ImageId) -> CommandResult<bool> {
        self.engine.run(context, move |work| work.execute::<Image>(id, ImageCommand::Expire)).await
    }

    pub async fn delete_files(&self, owner: UserId, id: ImageId) -> Result<(), Error> {
        self.files.delete(&Size::Full.path(owner, id)).await?;
        self.files.delete(&Size::Thumbnail.path(owner, id)).await
    }

    /// Deletes all of a user's files. That includes files that no event refers to, which a crash can leave behind.
    pub async fn delete_all_files_of(&self, owner: UserId) -> Result<(), Error> {
        self.files.delete_folder(&owner.to_string()).await
    }

    /// Decodes and scales a picture, when it is this user's turn.
    pub(crate) async fn prepare(&self, owner: UserId, mut file: File, sides: Sides) -> Result<Prepared, CommandError> {
        let turn = self.turns.turn(owner.0.as_u128()).await.ok_or(CommandError::Busy)?;
        let decoder = self.decoders.clone().acquire_owned().await;
        let prepare = move || {
            file.rewind().map_err(|error| PictureError::Damaged(error.into()))?;
            let _held_while_decoding = (turn, decoder);
            picture::prepare(BufReader::new(file), sides)
        };
        let refused = |reason: String| Refusal::from(Invalid::new("file", reason));
        let prepared = background::spawn_blocking(prepare).await.map_err(|_| refused("it cannot be decoded".into()))?;
        Ok(prepared.map_err(|error| refused(error.to_string()))?)
    }

    async fn store(
        &self,
        owner: UserId,
        NewPicture { file, quota }: NewPicture,
        sides: Sides,
    ) -> Result<Picture, CommandError> {
        let prepared = self.prepare(owner, file, sides).await?;
        if let Some(quota) = quota {
            crate::quota::take(&quota, (prepared.picture.len() + prepared.thumbnail.len()) as u64).await?;
        }
        let id = ImageId(Uuid::now_v7());
        let [full, thumbnail] = [Size::Full, Size::Thumbnail].map(|size| size.path(owner, id));
        tokio::try_join!(self.files.put(&full, prepared.picture), self.files.put(&thumbnail, prepared.thumbnail))?;
        Ok(Picture { id, width: prepared.width, height: prepared.height })
    }

    /// Deletes the uploaded files if the command was refused or was a repeated request. The files must stay if the
    /// command's outcome is unknown, because it may have committed.
    async fn keep_if<T>(
        &self,
        owner: UserId,
        id: ImageId,
        result: CommandResult<T>,
        has_it: impl Fn(&T) -> bool,
    ) -> CommandResult<T> {
        let is_kept = match &result {
            Ok(committed) => has_it(&committed.value),
            Err(error) => matches!(error, CommandError::Unavailable(_)),
        };
        if !is_kept && let Err(error) = self.delete_files(owner, id).await {
            tracing::warn!(%error, %id, "a picture that is not used stays in the store");
        }
        result
    }
}

/// Removes a picture that a deleted account had uploaded, and that no post, place or voucher shows.
pub fn erase_image(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    let is_own = work.read::<Image>(erasure.id.into())?.owner() == Some(erasure.user_id);
    if is_own { work.execute::<Image>(erasure.id.into(), ImageCommand::Remove).map(drop) } else { Ok(()) }
}
