//! The data that the guide searches: knowledge documents, place profiles, reviews, and a user's preferences.
//!
//! Each kind is a table. A row records the position of its last change, and stays after its subject is deleted. So
//! derived data, such as keywords and vectors, can be kept current by reading the changes after a cursor.

mod chunks;
mod knowledge;
mod profiles;
mod reviews;

use std::sync::Arc;

use plaza_domain::Encrypted;
use plaza_domain::knowledge::HelpPage;
use plaza_domain::place::PlaceDetails;
use plaza_domain::post::PostText;
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Timed};
use plaza_identity::Key;
use sqlx::types::Json;
use uuid::Uuid;

pub use chunks::{PASSAGE_BYTES, chunks};
pub use knowledge::DocumentView;

use crate::{ReadModels, Seen, Stores, people};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Knowledge,
    Place,
    Review,
    Preference,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Knowledge, Self::Preference, Self::Review, Self::Place];

    pub fn name(self) -> &'static str {
        ["knowledge", "place", "review", "preference"][self as usize]
    }

    fn select(self) -> &'static str {
        match self {
            Self::Knowledge => "SELECT * FROM knowledge",
            Self::Place => "SELECT * FROM place_profiles",
            Self::Review => {
                "SELECT id, changed, place_id AS subject, author_id AS owner, created_at, rating,
                        CASE WHEN shown THEN text END AS encrypted,
                        (SELECT name FROM review_places WHERE review_places.id = place_id) AS title FROM place_reviews"
            }
            Self::Preference => {
                "SELECT id, changed, user_id AS subject, user_id AS owner, text AS encrypted FROM preferences"
            }
        }
    }
}

/// The last entry that was read: the position of its last change, and its id.
pub type Cursor = (i64, Uuid);

pub struct Entry {
    pub id: Uuid,
    pub changed: i64,
    /// `None` if the item is deleted or hidden.
    pub item: Option<Item>,
}

#[derive(Default)]
pub struct Item {
    /// A document's title, or the name of the place.
    pub title: String,
    pub passages: Vec<Passage>,
    /// A review's place, or a preference's user.
    pub subject: Option<Uuid>,
    pub owner: Option<Key>,
    pub rating: Option<f64>,
    /// How many people have a review of the place that counts.
    pub review_count: i64,
    pub created_at: Option<Time>,
    pub place: Option<PlaceDetails>,
}

/// A piece of text that a search can find.
pub struct Passage {
    pub text: String,
    /// The short texts that are embedded for this passage.
    pub gists: Vec<String>,
}

/// A row of any kind. The columns that a kind lacks keep their defaults.
#[derive(Default, sqlx::FromRow)]
#[sqlx(default)]
struct Row {
    id: Uuid,
    changed: i64,
    title: Option<String>,
    body: Option<String>,
    details: Option<Json<PlaceDetails>>,
    encrypted: Option<Json<Encrypted>>,
    subject: Option<Uuid>,
    owner: Option<Uuid>,
    rating: Option<f64>,
    review_count: i64,
    created_at: Option<Time>,
}

impl From<&HelpPage> for Row {
    fn from(page: &HelpPage) -> Self {
        Self { id: page.id.0, title: Some(page.title.to_owned()), body: Some(page.body.to_owned()), ..Self::default() }
    }
}

type Model = Arc<ReadModel>;

#[derive(Clone)]
pub struct Passages {
    pool: Pool,
    pub knowledge: Model,
    pub profiles: Model,
    pub reviews: Model,
    chats: Model,
    posts: Model,
}

impl ReadModels {
    pub fn passages(&self) -> &Passages {
        self.shared(|stores| Passages::new(stores, self.chats().model.clone(), self.posts().model.clone()))
    }
}

impl Passages {
    pub(crate) fn new(stores: &Stores, chats: Model, posts: Model) -> Self {
        let knowledge = stores.in_postgres::<knowledge::Documents>();
        let profiles = stores.in_postgres::<profiles::Profiles>();
        Self {
            pool: stores.pool.clone(),
            knowledge,
            profiles,
            reviews: stores.in_postgres::<reviews::Reviews>(),
            chats,
            posts,
        }
    }

    /// Returns the number of the read model's live generation. A cursor is valid only while this number stays the same,
    /// because positions mean something else after a restore.
    pub async fn generation(&self, kind: Kind) -> Result<Option<i64>> {
        Ok(self.model(kind).projection().generations().await?.live.map(|live| live.number))
    }

    pub async fn reach(&self, seen: Seen, kind: Kind) -> Result<()> {
        self.model(kind).reach(seen.unwrap_or(0)).await
    }

    /// Returns the entries after a cursor, in the order of their last change. An empty list means that there are no
    /// more.
    pub async fn changes(&self, kind: Kind, (changed, id): Cursor) -> Result<Vec<Entry>> {
        let limit = if kind == Kind::Knowledge { 20 } else { 500 };
        let select = format!("{} WHERE (changed, id) > ($1, $2) ORDER BY changed, id LIMIT {limit}", kind.select());
        let query = || sqlx::query_as(&select).bind(changed).bind(id).fetch_all(&self.pool).timed();
        let mut rows = self.model(kind).read(None, query).await?;
        if kind == Kind::Knowledge && (changed, id) == Cursor::default() {
            // The help pages are older than any event.
            rows.splice(..0, self.help_pages(None).await?.into_iter().map(Row::from));
        }
        self.open(kind, rows).await
    }

    /// Returns the items that exist and are not hidden, in the order of `ids`.
    pub async fn get(&self, seen: Seen, kind: Kind, ids: &[Uuid]) -> Result<Vec<(Uuid, Item)>> {
        let select = format!("{} WHERE id = ANY ($1) ORDER BY array_position($1, id)", kind.select());
        let mut rows: Vec<Row> =
            self.model(kind).read(seen, || sqlx::query_as(&select).bind(ids).fetch_all(&self.pool).timed()).await?;
        if kind == Kind::Knowledge {
            let pages =
                ids.iter().filter(|id| rows.iter().all(|row| row.id != **id)).filter_map(|id| HelpPage::get(*id));
            rows.extend(Vec::from_iter(pages.map(Row::from)));
            rows.sort_by_key(|row| ids.iter().position(|id| *id == row.id));
        }
        Ok(self.open(kind, rows).await?.into_iter().filter_map(|entry| Some((entry.id, entry.item?))).collect())
    }

    fn model(&self, kind: Kind) -> &Model {
        [&self.knowledge, &self.profiles, &self.reviews, &self.chats][kind as usize]
    }

    async fn open(&self, kind: Kind, rows: Vec<Row>) -> Result<Vec<Entry>> {
        let keys = people::keys(&self.pool, rows.iter().filter_map(|row| row.owner).collect()).await?;
        let entries = rows.into_iter().map(|row| {
            let owner = row.owner.and_then(|owner| keys.get(&owner)).cloned();
            Ok(Entry { id: row.id, changed: row.changed, item: item(kind, row, owner)? })
        });
        entries.collect()
    }
}

fn item(kind: Kind, row: Row, owner: Option<Key>) -> Result<Option<Item>> {
    let Row { id, title, body, details, encrypted, subject, rating, review_count, created_at, .. } = row;
    let place = details.map(|Json(place)| place);
    let mut title = title;
    let passages = match (kind, &title, &body, &place, owner.as_ref().zip(encrypted)) {
        (Kind::Knowledge, Some(title), Some(body), ..) => {
            let passage = |chunk: &str| Passage { text: chunk.to_owned(), gists: vec![format!("{title}\n{chunk}")] };
            chunks(body, PASSAGE_BYTES).into_iter().map(passage).collect()
        }
        (Kind::Place, _, _, Some(place), _) => {
            title = Some(place.name.clone());
            vec![profiles::passage(place)]
        }
        (Kind::Review, Some(_), .., Some((key, encrypted))) => {
            let PostText { title, body } = key.decrypt(id, &encrypted)?;
            let text = title.map_or(body.clone(), |title| format!("{title}\n{body}"));
            vec![Passage { gists: chunks(&text, chunks::REMARK_BYTES).into_iter().map(str::to_owned).collect(), text }]
        }
        (Kind::Preference, .., Some((key, encrypted))) => {
            let text: String = key.decrypt(id, &encrypted)?;
            vec![Passage { gists: vec![text.clone()], text }]
        }
        _ => return Ok(None),
    };
    let rating = rating.or(place.as_ref().and_then(|place| place.rating));
    Ok(Some(Item {
        title: title.unwrap_or_default(),
        passages,
        subject,
        owner,
        rating,
        review_count,
        created_at,
        place,
    }))
}
