//! A packet's fields and faults. They are not stored: the packet is decoded again when they are asked for.

use super::packets::observe;
use super::reader::Observer;
use crate::mqtt::{Fault, Field, FieldName, Health, Packet, Property, Value};

impl<'a> Packet<'a> {
    fn observe(&self, observer: &mut impl Observer<'a>) {
        observe(&mut Self::BLANK.clone(), self.bytes, self.dialect(), observer);
    }

    /// Visits every field that could be read, in the order of their bytes.
    pub fn each_field(&self, visit: impl FnMut(Field<'a>)) {
        struct Fields<F>(F);
        impl<'a, F: FnMut(Field<'a>)> Observer<'a> for Fields<F> {
            fn field(&mut self, field: Field<'a>) {
                (self.0)(field);
            }
        }
        let mut visit = visit;
        // One copy of the decoder serves every visitor.
        let visit: &mut dyn FnMut(Field<'a>) = &mut visit;
        self.observe(&mut Fields(visit));
    }

    /// Every field that could be read, in the order of their bytes.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let mut fields = Vec::with_capacity(12);
        self.each_field(|field| fields.push(field));
        fields
    }

    /// The value of the first field of this name.
    pub fn field(&self, name: FieldName) -> Option<Value<'a>> {
        let mut found = None;
        self.each_field(|field| {
            if field.name == name && found.is_none() {
                found = Some(field.value);
            }
        });
        found
    }

    /// The value of a property.
    pub fn property(&self, property: Property) -> Option<Value<'a>> {
        self.properties
            .contains(property)
            .then(|| self.field(FieldName::Property(property)))
            .flatten()
    }

    /// Everything that is wrong with it.
    pub(crate) fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        if self.health != Health::Clean {
            self.observe(&mut faults);
        }
        faults
    }
}
