//! Defaults for the fields that an event leaves out while they have their usual value.

pub(crate) fn one() -> u32 {
    1
}

pub(crate) fn is_one(number: &u32) -> bool {
    *number == 1
}
