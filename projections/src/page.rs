//! Lists in pages. A cursor holds the sort key of the last item, so it stays valid after a rebuild. Usually the key is
//! the position of the event that created the item.

/// A page is shorter than its limit if this many reads do not fill it.
const READS_PER_PAGE: usize = 10;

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

    /// Fills a page from a list that drops hidden items after reading them, by reading on until the page is full.
    pub async fn filled<T, E, Read>(self, read: impl Fn(Self) -> Read) -> Result<Page<T, Cursor>, E>
    where
        Read: Future<Output = Result<Page<T, Cursor>, E>>,
    {
        let limit = self.limit;
        let mut page = read(self).await?;
        for _ in 1..READS_PER_PAGE {
            let missing = limit.saturating_sub(page.items.len() as u32);
            if missing == 0 || page.next.is_none() {
                break;
            }
            let more = read(Self { limit: missing, after: page.next }).await?;
            page.items.extend(more.items);
            page.next = more.next;
        }
        Ok(page)
    }

    pub fn page<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> Cursor) -> Page<T, Cursor> {
        let more = items.len() > self.limit as usize;
        items.truncate(self.limit as usize);
        Page { next: items.last().filter(|_| more).map(cursor), items }
    }
}
