//! Lists in pages. A cursor holds the sort key of the last item, so it stays valid after a rebuild. Usually the key is
//! the position of the event that created the item.

#[derive(Clone, Copy, Debug)]
pub struct PageRequest<Cursor = i64> {
    pub limit: u32,
    pub after: Option<Cursor>,
}

#[derive(Clone, Debug)]
pub struct Page<T, Cursor = i64> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<Cursor> PageRequest<Cursor> {
    /// Returns how many rows to fetch. That is one more than the limit, which shows whether another page follows.
    pub fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub fn page<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> Cursor) -> Page<T, Cursor> {
        let more = items.len() > self.limit as usize;
        items.truncate(self.limit as usize);
        Page { next: items.last().filter(|_| more).map(cursor), items }
    }
}
