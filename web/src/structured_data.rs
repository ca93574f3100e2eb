//! Describes places, deals and reviews to search engines, as JSON-LD in the vocabulary of schema.org.

use plaza_domain::{Currency, Money};
use serde_json::{Value, json};

use crate::views::{Place, Post};
use crate::visit::Visit;
use crate::voucher::Voucher;

/// Returns a `script` element with the data. No text in it can end the element, because every `<` is escaped.
fn script(mut data: Value) -> String {
    data["@context"] = "https://schema.org".into();
    remove_nulls(&mut data);
    format!(r#"<script type="application/ld+json">{}</script>"#, data.to_string().replace('<', r"\u003c"))
}

fn remove_nulls(data: &mut Value) {
    if let Value::Object(fields) = data {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(remove_nulls);
    }
}

impl Place {
    /// Only a rating from this site's own reviews is given. Search engines forbid ratings that come from elsewhere.
    fn as_business(&self, v: &Visit) -> Value {
        let site = &v.site.public_url;
        let address = self.address.as_ref().map(|street| {
            json!({"@type": "PostalAddress", "streetAddress": street, "addressLocality": self.district, "addressCountry": v.site.country})
        });
        let point = self
            .lat
            .zip(self.lon)
            .map(|(lat, lon)| json!({"@type": "GeoCoordinates", "latitude": lat, "longitude": lon}));
        let rating = self
            .rating
            .filter(|_| self.review_count > 0)
            .map(|rating| json!({"@type": "AggregateRating", "ratingValue": rating, "reviewCount": self.review_count}));
        json!({
            "@type": "LocalBusiness",
            "name": self.title(v),
            "url": format!("{site}/places/{}", self.id),
            "description": self.description,
            "image": self.cover.iter().chain(&self.images).next().map(|image| format!("{site}{}", image.url)),
            "telephone": self.phone,
            "address": address,
            "geo": point,
            "aggregateRating": rating,
        })
    }

    pub fn structured_data(&self, v: &Visit) -> String {
        script(self.as_business(v))
    }
}

impl Voucher {
    pub fn structured_data(&self, v: &Visit) -> String {
        let site = &v.site.public_url;
        let availability = match self.state(v) {
            "open" => "InStock",
            "entering" | "drawing" => "LimitedAvailability",
            "sold_out" => "SoldOut",
            "upcoming" | "paused" => "OutOfStock",
            _ => "Discontinued",
        };
        let price =
            Currency::try_from(self.currency.clone()).ok().map(|currency| Money { amount: self.price, currency });
        script(json!({
            "@type": "Product",
            "name": self.title,
            "description": self.description,
            "image": self.picture().map(|path| format!("{site}{path}")),
            "offers": {
                "@type": "Offer",
                "url": format!("{site}/vouchers/{}", self.id),
                "price": price.map(|price| price.decimal()),
                "priceCurrency": self.currency,
                "availability": format!("https://schema.org/{availability}"),
                "availabilityStarts": self.opens_at(),
                "availabilityEnds": self.closes_at(),
                "seller": self.place.as_ref().map(|place| place.as_business(v)),
            },
        }))
    }
}

impl Post {
    /// Returns nothing unless the post is a visible review of an open place. A review by the place's own staff is
    /// left out, because a search engine would show it without the mark that the page gives it.
    pub fn structured_data(&self, v: &Visit) -> String {
        let Some((rating, place)) = self.rating.zip(self.place.as_ref()).filter(|_| !self.hidden && !self.from_place)
        else {
            return String::new();
        };
        script(json!({
            "@type": "Review",
            "itemReviewed": place.as_business(v),
            "reviewRating": {"@type": "Rating", "ratingValue": rating, "worstRating": 1, "bestRating": 5},
            "author": {"@type": "Person", "name": v.person(&self.author.name, &self.author.id)},
            "name": self.title,
            "reviewBody": self.body,
            "datePublished": self.created_at,
        }))
    }
}
