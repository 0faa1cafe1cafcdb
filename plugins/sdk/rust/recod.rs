//! The Rust SDK for recod's plugins, for version 1 of the ABI. It is a module, `recod`, of a `cdylib`
//! for `wasm32-unknown-unknown` or `wasm32-wasip1`, which names its description and function with
//! [`plugin!`]. An instance has one call at a time. A panic is logged, and ends the instance.
#![allow(dead_code)] // no plugin uses all of it

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::CString;

/// The result of a plugin's function. An error fails the step, and the plugin goes on.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Exports a plugin, given its description, which is YAML, and its `fn(&mut Batch) -> Result`.
macro_rules! plugin {
    ($description:expr, $run:expr) => {
        #[no_mangle]
        extern "C" fn recod_v1_describe() -> *const std::ffi::c_char {
            $crate::recod::describe($description)
        }

        #[no_mangle]
        extern "C" fn recod_v1_run(_batch: *const u8) -> *const u8 {
            $crate::recod::answer($run)
        }
    };
}
pub(crate) use plugin;

/// Writes a line to recod's log.
pub fn log(line: &str) {
    #[repr(C)]
    struct Part(*const u8, usize);
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn fd_write(fd: i32, parts: *const Part, count: usize, written: *mut usize) -> i32;
    }
    let parts = [Part(line.as_ptr(), line.len()), Part("\n".as_ptr(), 1)];
    // SAFETY: the parts are valid for the length of the call.
    unsafe { fd_write(2, parts.as_ptr(), parts.len(), &mut 0) };
}

/// A list of ids, each with a score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct List<'a> {
    pub ids: Vec<Cow<'a, str>>,
    pub scores: Cow<'a, [f64]>,
}

/// The items that a step sends to the plugin, and the plugin's reply.
///
/// A column has one value for each item. The column of an option, or of an input marked once, has a
/// single value. Asking for a name or type that the description does not have is an error.
/// Times are milliseconds since 1970.
pub struct Batch<'a> {
    /// The scores that the items came with. There is at least one item.
    pub scores: &'a [f64],
    /// The time of the request.
    pub now: f64,
    /// The seed of the request. Derive all randomness from the seed, so that a page can be repeated.
    pub seed: u64,

    bytes: &'a [u8],
    reply: &'a mut Vec<u8>,
    new_scores: &'a mut Vec<f64>, // empty until `rescore`
}

impl<'a> Batch<'a> {
    /// Returns the ids of the items.
    pub fn ids(&self) -> Vec<Cow<'a, str>> {
        texts(find(self.bytes, Role::Ids, Type::Text, "").expect("a batch has ids"))
    }

    /// Returns the column of the named input or option of type number.
    pub fn numbers(&self, name: &str) -> Result<&'a [f64]> {
        self.value(Type::Number, name).map(view)
    }

    /// Returns the column of the named input or option of type time.
    pub fn times(&self, name: &str) -> Result<&'a [f64]> {
        self.value(Type::Time, name).map(view)
    }

    /// Returns the column of the named input or option of type flag.
    pub fn flags(&self, name: &str) -> Result<&'a [bool]> {
        self.value(Type::Flag, name).map(view)
    }

    /// Returns the column of the named input or option of type text.
    pub fn texts(&self, name: &str) -> Result<Vec<Cow<'a, str>>> {
        self.value(Type::Text, name).map(texts)
    }

    /// Returns the column of the named input or option of type vector.
    pub fn vectors(&self, name: &str) -> Result<Vec<&'a [f64]>> {
        let (offsets, numbers, _) = nested(self.value(Type::Vector, name)?);
        Ok(ranges(offsets).map(|r| &numbers[r]).collect())
    }

    /// Returns the column of the named input or option of type list.
    pub fn lists(&self, name: &str) -> Result<Vec<List<'a>>> {
        let (offsets, scores, rest) = nested(self.value(Type::List, name)?);
        let mut ids = texts((rest, scores.len())).into_iter();
        let list =
            |r: std::ops::Range<usize>| List { ids: ids.by_ref().take(r.len()).collect(), scores: scores[r].into() };
        Ok(ranges(offsets).map(list).collect())
    }

    /// Returns the single value of a number option, or of a number input marked once.
    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.numbers(name)?[0])
    }

    /// Returns the single value of a text option, or of a text input marked once.
    pub fn text(&self, name: &str) -> Result<Cow<'a, str>> {
        Ok(self.texts(name)?.swap_remove(0))
    }

    /// Returns the single value of a flag option, or of a flag input marked once.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.flags(name)?[0])
    }

    /// Returns the items' new scores, for the plugin to change in place. They start as the old scores.
    /// The items are ordered by the new scores, unless `keep` gives an order.
    pub fn rescore(&mut self) -> &mut [f64] {
        if self.new_scores.is_empty() {
            self.new_scores.extend_from_slice(self.scores);
        }
        self.new_scores
    }

    /// Sets the items to keep, by their positions in the batch, in their new order.
    /// If the description says `per_item`, the order is ignored.
    pub fn keep(&mut self, rows: &[usize]) {
        add(self.reply, Role::Rows, Type::None, "", rows.len(), |out| {
            out.extend(rows.iter().flat_map(|&row| (row as u32).to_le_bytes()))
        });
    }

    /// Sets the named number output, with a value for every item, kept or not, in the batch's order.
    pub fn set_numbers(&mut self, name: &str, numbers: &[f64]) {
        self.set(Type::Number, name, numbers, put_numbers);
    }

    /// Sets the named time output, with a value for every item, kept or not, in the batch's order.
    pub fn set_times(&mut self, name: &str, times: &[f64]) {
        self.set(Type::Time, name, times, put_numbers);
    }

    /// Sets the named flag output, with a value for every item, kept or not, in the batch's order.
    pub fn set_flags(&mut self, name: &str, flags: &[bool]) {
        self.set(Type::Flag, name, flags, |out, flags| out.extend(flags.iter().map(|&flag| u8::from(flag))));
    }

    /// Sets the named text output, with a value for every item, kept or not, in the batch's order.
    pub fn set_texts(&mut self, name: &str, texts: &[impl AsRef<str>]) {
        self.set(Type::Text, name, texts, put_texts);
    }

    /// Sets the named vector output, with a value for every item, kept or not, in the batch's order.
    pub fn set_vectors(&mut self, name: &str, vectors: &[impl AsRef<[f64]>]) {
        self.set(Type::Vector, name, vectors, put_vectors);
    }

    /// Sets the named list output, with a value for every item, kept or not, in the batch's order.
    pub fn set_lists(&mut self, name: &str, lists: &[List]) {
        let whole = lists.iter().all(|list| list.ids.len() == list.scores.len());
        assert!(whole, "a list must have a score for each of its ids");
        self.set(Type::List, name, lists, |out, lists| {
            put_vectors(out, &Vec::from_iter(lists.iter().map(|list| &list.scores)));
            put_texts(out, &Vec::from_iter(lists.iter().flat_map(|list| &list.ids)));
        });
    }

    fn value(&self, of: Type, name: &str) -> Result<Column<'a>> {
        let missing = || format!("the description has no input or option {name:?} of type {of:?}").into();
        find(self.bytes, Role::Value, of, name).ok_or_else(missing)
    }

    fn set<T>(&mut self, of: Type, name: &str, values: &[T], put: impl FnOnce(&mut Vec<u8>, &[T])) {
        add(self.reply, Role::Output, of, name, values.len(), |out| put(out, values));
    }
}

// The rest is not for plugins to use.

#[derive(Clone, Copy)]
enum Role {
    Ids = 1,
    Scores,
    Value,
    Output,
    Rows,
    Error,
}

#[derive(Clone, Copy, Debug)]
enum Type {
    None,
    Text,
    Number,
    Flag,
    Time,
    List,
    Vector,
}

const BATCH_HEADER: usize = 24;
const CHUNK_HEADER: usize = 16;
/// The header of a reply: room for the size, and then the version.
const REPLY_HEADER: [u8; 8] = [0, 0, 0, 0, 1, 0, 0, 0];

/// A payload, and the number of values in it.
type Column<'a> = (&'a [u8], usize);

/// What an instance keeps between calls.
#[derive(Default)]
struct Buffers {
    batch: Vec<u64>,
    reply: Vec<u8>,
    new_scores: Vec<f64>,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

#[doc(hidden)]
pub fn describe(description: &str) -> *const std::ffi::c_char {
    CString::new(description).expect("a description has no NUL").into_raw()
}

#[no_mangle]
extern "C" fn recod_v1_buffer(size: usize) -> *mut u64 {
    std::panic::set_hook(Box::new(|panic| log(&panic.to_string().replace('\n', " "))));
    BUFFERS.with_borrow_mut(|buffers| {
        buffers.batch = vec![0; size.div_ceil(8)];
        buffers.batch.as_mut_ptr()
    })
}

#[doc(hidden)]
pub fn answer(run: impl FnOnce(&mut Batch) -> Result) -> *const u8 {
    BUFFERS.with_borrow_mut(|Buffers { batch: words, reply, new_scores }| {
        let bytes = &bytes_of(words)[..words[0] as u32 as usize];
        let scores = view(find(bytes, Role::Scores, Type::Number, "").expect("a batch has scores"));
        new_scores.clear();
        reply.clear();
        reply.extend_from_slice(&REPLY_HEADER);
        if let Err(error) =
            run(&mut Batch { scores, now: f64::from_bits(words[1]), seed: words[2], bytes, reply, new_scores })
        {
            reply.truncate(REPLY_HEADER.len());
            add(reply, Role::Error, Type::None, &error.to_string(), 0, |_| {});
        } else if !new_scores.is_empty() {
            add(reply, Role::Scores, Type::Number, "", new_scores.len(), |out| put_numbers(out, new_scores));
        }
        put_size(reply);
        reply.as_ptr()
    })
}

/// Adds a chunk to a reply.
fn add(out: &mut Vec<u8>, role: Role, of: Type, name: &str, count: usize, put: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(bytes_of(&[0, count as u32, role as u32 | (of as u32) << 16, name.len() as u32]));
    out.extend_from_slice(name.as_bytes());
    pad(out);
    put(out);
    pad(out);
    put_size(&mut out[start..]);
}

fn find<'a>(batch: &'a [u8], role: Role, of: Type, name: &str) -> Option<Column<'a>> {
    let mut rest = &batch[BATCH_HEADER..];
    while !rest.is_empty() {
        let header: &[u32] = view((rest, 4));
        let (size, count, name_len) = (header[0] as usize, header[1] as usize, header[3] as usize);
        if header[2] == role as u32 | (of as u32) << 16 && &rest[CHUNK_HEADER..][..name_len] == name.as_bytes() {
            return Some((&rest[CHUNK_HEADER + name_len.next_multiple_of(8)..size], count));
        }
        rest = &rest[size..];
    }
    None
}

fn view<T>((payload, count): Column<'_>) -> &[T] {
    let start = payload[..count * size_of::<T>()].as_ptr();
    // SAFETY: the bytes are there, recod aligns them, and it writes a flag as 0 or 1.
    unsafe { std::slice::from_raw_parts(start.cast(), count) }
}

fn bytes_of<T>(numbers: &[T]) -> &[u8] {
    // SAFETY: numbers have no padding.
    unsafe { std::slice::from_raw_parts(numbers.as_ptr().cast(), size_of_val(numbers)) }
}

fn ranges(offsets: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> + '_ {
    offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

fn texts((payload, count): Column<'_>) -> Vec<Cow<'_, str>> {
    let bytes = &payload[4 * (count + 1)..];
    let text = |r| String::from_utf8_lossy(&bytes[r]);
    ranges(view((payload, count + 1))).map(text).collect()
}

/// Splits a column of vectors or lists into its offsets, its numbers and what follows them.
fn nested((payload, count): Column<'_>) -> (&[u32], &[f64], &[u8]) {
    let offsets: &[u32] = view((payload, count + 1));
    let (rest, numbers) = (&payload[size_of_val(offsets).next_multiple_of(8)..], offsets[count] as usize);
    (offsets, view((rest, numbers)), &rest[8 * numbers..])
}

fn pad(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(8), 0);
}

fn put_size(whole: &mut [u8]) {
    let size = whole.len() as u32;
    whole[..4].copy_from_slice(&size.to_le_bytes());
}

fn put_numbers(out: &mut Vec<u8>, numbers: &[f64]) {
    out.extend_from_slice(bytes_of(numbers));
}

fn put_offsets(out: &mut Vec<u8>, lengths: impl Iterator<Item = usize>) {
    let mut end = 0;
    for length in std::iter::once(0).chain(lengths) {
        end += length as u32;
        out.extend_from_slice(&end.to_le_bytes());
    }
}

fn put_texts(out: &mut Vec<u8>, texts: &[impl AsRef<str>]) {
    put_offsets(out, texts.iter().map(|text| text.as_ref().len()));
    for text in texts {
        out.extend_from_slice(text.as_ref().as_bytes());
    }
}

fn put_vectors(out: &mut Vec<u8>, vectors: &[impl AsRef<[f64]>]) {
    put_offsets(out, vectors.iter().map(|vector| vector.as_ref().len()));
    pad(out);
    for vector in vectors {
        put_numbers(out, vector.as_ref());
    }
}
