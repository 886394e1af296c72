//! A command as a JSON line, for an output with no store behind it.

use throng_contentmodels::{Value, Workspace, encode};

use super::{Datum, Layout, Op, Request, Status, ValueSeed};

/// A larger made value is left out, and only its size is written.
const INLINE_BYTES: u64 = 1 << 20;

pub fn write(request: &Request, layout: &Layout, workspace: &mut Workspace, out: &mut Vec<u8>) {
    let put = |out: &mut Vec<u8>, text: &str| out.extend_from_slice(text.as_bytes());
    put(out, "{\"time\":");
    workspace.write_time(request.time, out);
    put(out, ",\"op\":\"");
    put(out, request.op.name());
    put(out, "\",\"key\":");
    encode::json_string(&request.key, out);
    if let Some(field) = request.read {
        put(out, ",\"field\":");
        encode::json_string(&layout.fields[usize::from(field)], out);
    }
    if !request.data.is_empty() {
        let size = request.size();
        put(out, ",\"size\":");
        encode::integer(size as i64, out);
        if size <= INLINE_BYTES || matches!(request.data[0], Datum::Given(_)) {
            put(out, ",\"value\":");
            write_value(request, layout, out);
        }
    }
    let mut rest = |lead, value| {
        put(out, lead);
        encode::json(&value, out);
    };
    if request.op == Op::Scan {
        rest(",\"length\":", Value::Int(request.length.into()));
    }
    request.retention.into_iter().for_each(|time| rest(",\"retention\":", Value::Duration(time)));
    request.importance.into_iter().for_each(|level| rest(",\"importance\":", Value::Float(level)));
    if !request.expected.has(Status::Ok) {
        rest(",\"expect\":", Value::text(request.expected.first().name()));
    }
    put(out, "}\n");
}

/// The name of the operation of a line that [`write`] made, or `None` if it is some other record.
pub fn operation_of_line(line: &[u8]) -> Option<&'static str> {
    let time = line.strip_prefix(b"{\"time\":")?;
    let rest = time[time.iter().position(|byte| *byte == b',')?..].strip_prefix(b",\"op\":\"")?;
    Op::NAMES.into_iter().find(|name| {
        rest.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"\",\"key\":"))
    })
}

fn write_value(request: &Request, layout: &Layout, out: &mut Vec<u8>) {
    out.extend((!layout.fields.is_empty()).then_some(b'{'));
    for (field, datum) in request.writes() {
        if let Some(name) = layout.fields.get(field) {
            encode::json_string(name, out);
            out.push(b':');
        }
        if let Datum::Given(value) = datum {
            encode::json(value, out);
        } else {
            out.push(b'"');
            datum.write(ValueSeed::new(&request.key, field), out);
            out.push(b'"');
        }
        out.extend((!layout.fields.is_empty()).then_some(b','));
    }
    if !layout.fields.is_empty() {
        encode::close(out, b'}');
    }
}
