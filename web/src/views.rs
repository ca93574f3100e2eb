//! Wrappers around the API types that several pages show, with the values that the pages derive from them.

use std::ops::Deref;

use futures_util::future::join_all;
use plaza_api::queries::{List, challenges, leaderboards, orders, places, posts, vouchers};
use plaza_api::{Call, Reader};
use plaza_domain::place::name_in;
use uuid::Uuid;

use crate::failure::Failure;
use crate::visit::Visit;

const EXCERPT_CHARS: usize = 240;
const EXCERPT_LINES: usize = 6;

#[derive(Default)]
pub(crate) struct Place(pub places::Place);

impl Deref for Place {
    type Target = places::Place;

    fn deref(&self) -> &places::Place {
        &self.0
    }
}

impl Place {
    /// Returns the place's name in the visitor's language, if it has such a name.
    pub fn title(&self, v: &Visit) -> &str {
        name_in(&self.other_names, v.language).unwrap_or(&self.name)
    }

    /// Returns another name of the place, to show under the title. The name always differs from the title.
    pub fn other_title(&self, v: &Visit) -> Option<&String> {
        [Some(&self.name), self.other_names.get(v.t("zh", "en"))]
            .into_iter()
            .flatten()
            .find(|name| *name != self.title(v))
    }

    /// Returns one line about the place, as for a link's preview.
    pub fn summary(&self, v: &Visit) -> String {
        let parts = [Some(v.category(&self.category)), self.district.clone(), self.address.clone()];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }

    /// Returns the first of the place's phone numbers, in the form that a phone can dial.
    pub fn dialled(&self) -> String {
        let first = self.phone.iter().flat_map(|phone| phone.chars()).take_while(|c| !";,，；/".contains(*c));
        first.filter(|c| c.is_ascii_digit() || *c == '+').collect()
    }

    /// Returns each number of stars, from five down, with how many reviews gave it.
    pub fn star_counts(&self) -> Vec<(usize, u32)> {
        self.rating_counts.iter().enumerate().map(|(index, count)| (index + 1, *count)).rev().collect()
    }

    /// Returns the place's website if it is a web address. Any other text must not become a link.
    pub fn link(&self) -> Option<&String> {
        self.website.as_ref().filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }
}

/// An API response that refers to a place by its id.
pub(crate) trait OfPlace: Send + 'static {
    fn place_id(&self) -> Option<Uuid>;
}

impl OfPlace for challenges::Challenge {
    fn place_id(&self) -> Option<Uuid> {
        Some(self.place_id)
    }
}

/// This holds only for the board of places.
impl OfPlace for leaderboards::Ranking {
    fn place_id(&self) -> Option<Uuid> {
        Some(self.id)
    }
}

impl OfPlace for plaza_api::Invitation {
    fn place_id(&self) -> Option<Uuid> {
        Some(self.place_id)
    }
}

impl OfPlace for orders::Order {
    fn place_id(&self) -> Option<Uuid> {
        Some(self.place_id)
    }
}

impl OfPlace for posts::Post {
    fn place_id(&self) -> Option<Uuid> {
        self.place_id
    }
}

impl OfPlace for vouchers::Voucher {
    fn place_id(&self) -> Option<Uuid> {
        Some(self.place_id)
    }
}

/// An API response together with its place. `place` is `None` if the place has closed or cannot be read, so that the
/// page can still show the response.
pub(crate) struct WithPlace<T> {
    answer: T,
    pub place: Option<Place>,
}

impl<T> Deref for WithPlace<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.answer
    }
}

impl<T: OfPlace> WithPlace<T> {
    /// Wraps a response without reading its place, for a page that already shows that place or does not need it.
    pub fn alone(answer: T) -> Self {
        Self { answer, place: None }
    }

    /// Runs a call, and reads the place that its response refers to.
    pub async fn read(api: &Reader, call: Call<T>) -> Result<Self, Failure> {
        Ok(Self::with_place(api, call.await?).await)
    }

    /// Runs a call for a list, and reads the place that each item refers to.
    pub async fn list(api: &Reader, call: Call<List<T>>) -> Result<List<Self>, Failure> {
        Ok(Self::each(api, call.await?).await)
    }

    /// Reads the place that each item of a list refers to.
    pub async fn each(api: &Reader, List { items, next }: List<T>) -> List<Self> {
        List { items: join_all(items.into_iter().map(|item| Self::with_place(api, item))).await, next }
    }

    async fn with_place(api: &Reader, answer: T) -> Self {
        let Some(id) = answer.place_id() else { return Self::alone(answer) };
        Self { answer, place: api.get_place(id).await.ok().map(Place) }
    }
}

pub(crate) type Challenge = WithPlace<challenges::Challenge>;

pub(crate) type Post = WithPlace<posts::Post>;

impl Post {
    /// Returns the title, or the author's name if the post has no title.
    pub fn heading(&self, v: &Visit) -> String {
        self.title.clone().unwrap_or_else(|| v.person(&self.author.name, &self.author.id))
    }

    /// Returns as much of the text as a list shows.
    pub fn excerpt(&self) -> &str {
        let by_length = self.body.char_indices().nth(EXCERPT_CHARS).map(|(end, _)| end);
        let by_lines = self.body.match_indices('\n').nth(EXCERPT_LINES - 1).map(|(end, _)| end);
        by_length.into_iter().chain(by_lines).min().map_or(&self.body, |end| self.body[..end].trim_end())
    }
}
