//! The words for a proposal, and for the fields that it would change.

use serde_json::Value;

use crate::labels::Words;
use crate::locale::Locale;

const TYPES_AND_STATUSES: Words = &[
    ("new_place", "New place", "新增地点"),
    ("correction", "Correction", "信息纠错"),
    ("claim", "Claim", "认领店铺"),
    ("application", "Merchant’s application", "入驻申请"),
    ("open", "Waiting", "待审核"),
    ("approved", "Approved", "已通过"),
    ("turned_down", "Turned down", "未通过"),
    ("withdrawn", "Withdrawn", "已撤回"),
];

const FIELDS: Words = &[
    ("name", "Name", "名称"),
    ("other_names", "Other name", "其他名称"),
    ("category", "Category", "分类"),
    ("point", "Position", "坐标"),
    ("lat", "Latitude", "纬度"),
    ("lon", "Longitude", "经度"),
    ("address", "Address", "地址"),
    ("district", "District", "区域"),
    ("phone", "Phone", "电话"),
    ("opening_hours", "Opening hours", "营业时间"),
    ("website", "Website", "网站"),
    ("average_price", "Price for one person", "人均消费"),
    ("dishes", "Dishes", "推荐菜"),
    ("keywords", "Keywords", "关键词"),
    ("description", "Description", "简介"),
];

impl Locale {
    /// Returns the label of a proposal's type or status.
    pub fn proposal(&self, code: &str) -> String {
        self.word(TYPES_AND_STATUSES, code)
    }

    /// Returns the label of a place's field. A name in another language is the field `other_names.{tag}`.
    pub fn place_field(&self, field: &str) -> String {
        match field.split_once('.') {
            Some((field, tag)) => format!("{} ({tag})", self.word(FIELDS, field)),
            None => self.word(FIELDS, field),
        }
    }

    /// Returns the value of a place's field as plain text.
    pub fn place_value(&self, value: &Value) -> String {
        if let (Some(amount), Some(currency)) = (value["amount"].as_i64(), value["currency"].as_str()) {
            return self.money(&amount, currency);
        }
        match value {
            Value::Null => self.t("(none)", "（无）").into(),
            Value::String(text) => text.clone(),
            Value::Array(items) => Vec::from_iter(items.iter().map(|it| self.place_value(it))).join(self.t(", ", "、")),
            Value::Object(parts) => Vec::from_iter(parts.values().map(|part| self.place_value(part))).join(", "),
            other => other.to_string(),
        }
    }
}
