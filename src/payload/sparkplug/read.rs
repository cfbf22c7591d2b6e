//! Reads a payload into a [`Message`], within a budget.

use std::collections::BTreeMap;

use prost::Message as Protobuf;
use prost::bytes::Bytes;

use super::births::{Declarations, path};
use super::datatype::DataType;
use super::message::{DataSet, Message, Metric, Template, Value};
use super::typed::{elements, number};
use super::wire::{self, MetricValue};
use crate::limits::payload::{NESTING, PAYLOAD_BYTES, VALUES};

/// `None` if the payload is not Sparkplug's protobuf.
pub fn message(payload: &[u8], declared: Option<&Declarations>) -> Option<Message> {
    if payload.len() > PAYLOAD_BYTES {
        return Some(Message { truncated: true, ..Message::default() });
    }
    let wire::Payload { timestamp, metrics, seq, uuid, body } = Protobuf::decode(payload).ok()?;
    let mut reader = Reader { declared, values_left: VALUES, depth: 0, truncated: false };
    let metrics = reader.metrics(metrics, Some(""))?;
    let body = body.map(|body| Value::Bytes(body.into()));
    Some(Message { timestamp, seq, uuid, body, metrics, truncated: reader.truncated })
}

struct Reader<'a> {
    declared: Option<&'a Declarations>,
    values_left: usize,
    depth: usize,
    truncated: bool,
}

impl Reader<'_> {
    fn spend(&mut self, values: usize) -> bool {
        let affordable = self.values_left >= values && self.depth <= NESTING;
        self.truncated |= !affordable;
        self.values_left = self.values_left.saturating_sub(values);
        affordable
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads as many of a list's messages as the budget allows.
    fn list<W: Protobuf + Default, T>(
        &mut self,
        list: Vec<Bytes>,
        mut read: impl FnMut(&mut Self, usize, W) -> Option<T>,
    ) -> Option<Vec<T>> {
        let items = list.into_iter().enumerate();
        items
            .map_while(|(index, bytes)| {
                self.spend(1).then(|| read(self, index, W::decode(bytes).ok()?))
            })
            .collect()
    }

    fn metrics(&mut self, list: Vec<Bytes>, parent: Option<&str>) -> Option<Vec<Metric>> {
        self.list(list, |reader, _, metric| reader.metric(metric, parent))
    }

    fn metric(&mut self, metric: wire::Metric, parent: Option<&str>) -> Option<Metric> {
        let wire::Metric { alias, timestamp, .. } = metric;
        let name = metric.name.filter(|name| !name.is_empty());
        let name = name.or_else(|| Some(self.declared?.name(alias?)?.to_owned()));
        let path = parent.zip(name.as_deref()).and_then(|(parent, name)| path(parent, name));
        let datatype = DataType::from_number(metric.datatype)
            .or_else(|| self.declared?.datatype(path.as_ref()?));
        let value =
            self.value(metric.value.filter(|_| !metric.is_null), datatype, path.as_deref())?;
        let properties = self.properties(metric.properties.unwrap_or_default())?;
        Some(Metric {
            name,
            alias,
            datatype,
            value,
            timestamp,
            historical: metric.is_historical,
            properties,
        })
    }

    fn value(
        &mut self,
        value: Option<MetricValue>,
        datatype: Option<DataType>,
        path: Option<&str>,
    ) -> Option<Value> {
        let integer = datatype.unwrap_or(DataType::UInt64);
        Some(match value {
            None => Value::Null,
            Some(MetricValue::Int(bits)) => number(integer, bits.into()),
            Some(MetricValue::Long(bits)) => number(integer, bits),
            Some(MetricValue::Float(number)) => Value::Float(number),
            Some(MetricValue::Double(number)) => Value::Double(number),
            Some(MetricValue::Boolean(truth)) => Value::Boolean(truth),
            Some(MetricValue::Text(text)) => Value::Text(text),
            Some(MetricValue::Bytes(bytes)) => match datatype
                .and_then(|datatype| elements(datatype, &bytes))
            {
                Some(elements) => Value::Array(elements.take_while(|_| self.spend(1)).collect()),
                None => Value::Bytes(bytes.to_vec()),
            },
            Some(MetricValue::DataSet(table)) => Value::DataSet(Box::new(self.table(table)?)),
            Some(MetricValue::Template(template)) => {
                Value::Template(Box::new(self.template(template, path)?))
            }
        })
    }

    fn scalar(&mut self, value: Option<impl Into<MetricValue>>, datatype: u32) -> Option<Value> {
        self.value(value.map(Into::into), DataType::from_number(datatype), None)
    }

    fn properties(&mut self, set: wire::PropertySet) -> Option<BTreeMap<String, Value>> {
        let values = self.list(set.values, |reader, _, property| reader.property(property))?;
        Some(set.keys.into_iter().zip(values).collect())
    }

    fn property(&mut self, property: wire::Property) -> Option<Value> {
        self.nested(|reader| match property {
            wire::Property { is_null: true, .. } => Some(Value::Null),
            wire::Property { set: Some(set), .. } => reader.properties(set).map(Value::PropertySet),
            wire::Property { sets: Some(list), .. } => reader
                .list(list.sets, |reader, _, set| reader.properties(set).map(Value::PropertySet))
                .map(Value::Array),
            _ => reader.scalar(property.value, property.datatype),
        })
    }

    fn table(&mut self, table: wire::DataSet) -> Option<DataSet> {
        let wire::DataSet { columns, types, rows } = table;
        let columns = if self.spend(columns.len()) { columns } else { Vec::new() };
        let rows = self.list(rows, |reader, _, row: wire::Row| {
            reader.list(row.cells, |reader, column, cell: wire::Cell| {
                reader.scalar(cell.value, types.get(column).copied().unwrap_or(0))
            })
        })?;
        Some(DataSet { columns, rows })
    }

    fn template(&mut self, template: wire::Template, path: Option<&str>) -> Option<Template> {
        let parameters =
            self.list(template.parameters, |reader, _, parameter: wire::Parameter| {
                Some((parameter.name, reader.scalar(parameter.value, parameter.datatype)?))
            })?;
        let metrics = self.nested(|reader| reader.metrics(template.metrics, path))?;
        Some(Template {
            template: template.template_ref,
            parameters: parameters.into_iter().collect(),
            metrics,
        })
    }
}
