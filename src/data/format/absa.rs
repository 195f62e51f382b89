//! The XML of SemEval-2014 task 4 and of MAMS. No entity but XML's own is ever expanded.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::unsupported::SPAN_ROWS;
use crate::data::context::{Context, Records};
use crate::data::fields::SpanFields;
use crate::data::source::{Source, not_utf8, too_long};
use crate::data::{Example, ReadOptions, Span};
use crate::limits::RECORD_BYTES;
use crate::{Error, Result};

#[derive(Default)]
pub struct Absa {
    /// Open elements.
    depth: usize,
    sentences: usize,
    has_terms: bool,
    /// Whether it has labels on categories, which are wanted if there are no others.
    has_categories: bool,
    ignore_labels: bool,
}

#[derive(Default)]
struct Sentence {
    line: usize,
    id: String,
    text: String,
    /// The line, `from`, `to`, words and `polarity` of each aspect term.
    terms: Vec<(usize, [String; 4])>,
}

fn attribute(element: &BytesStart, name: &str) -> quick_xml::Result<String> {
    let value = element
        .try_get_attribute(name)?
        .map(|found| found.normalized_value(XmlVersion::Implicit1_0).map(String::from));
    Ok(value.transpose()?.unwrap_or_default())
}

impl Absa {
    pub fn new(options: &ReadOptions) -> Self {
        Self { ignore_labels: options.ignore_labels, ..Self::default() }
    }

    fn sentence(
        &mut self,
        source: &mut Source,
    ) -> Result<Option<Sentence>, Box<dyn std::error::Error>> {
        source.start_record();
        let mut xml = Reader::from_reader(source);
        // Each sentence gets a new reader, which has not seen the elements around it open.
        xml.config_mut().allow_unmatched_ends = true;
        xml.config_mut().expand_empty_elements = true;
        let mut sentence = Sentence::default();
        let mut in_text = false;
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            match xml.read_event_into(&mut buffer)? {
                Event::Start(element) => {
                    let line = xml.get_ref().line;
                    self.depth += 1;
                    match element.name().as_ref() {
                        "sentence" => {
                            sentence = Sentence {
                                line,
                                id: attribute(&element, "id")?,
                                ..Default::default()
                            }
                        }
                        "text" => in_text = true,
                        "aspectCategory" => self.has_categories = true,
                        "Opinion"
                            if ["target", "from"].iter().all(|name| {
                                matches!(element.try_get_attribute(name), Ok(None))
                            }) =>
                        {
                            self.has_categories = true;
                        }
                        kind @ ("aspectTerm" | "Opinion") => {
                            let words = if kind == "Opinion" { "target" } else { "term" };
                            let [from, to, words, polarity] = ["from", "to", words, "polarity"]
                                .map(|name| attribute(&element, name));
                            self.has_terms = true;
                            sentence.terms.push((line, [from?, to?, words?, polarity?]));
                        }
                        _ => {}
                    }
                }
                Event::End(element) => {
                    self.depth =
                        self.depth.checked_sub(1).ok_or("an element ends that never began")?;
                    in_text = false;
                    if element.name().as_ref() == "sentence" {
                        self.sentences += 1;
                        return Ok(Some(sentence));
                    }
                }
                Event::Text(text) if in_text => sentence.text += &text.xml10_content(),
                Event::CData(text) if in_text => sentence.text += &text.xml10_content(),
                Event::GeneralRef(name) if in_text => {
                    sentence.text += &quick_xml::escape::unescape(&format!("&{};", &*name))?
                }
                Event::Eof if self.depth > 0 => {
                    return Err("the file ends inside an element".into());
                }
                Event::Eof if self.sentences == 0 => {
                    return Err("there is no <sentence> element".into());
                }
                Event::Eof => return Ok(None),
                _ => {}
            }
        }
    }
}

impl Records for Absa {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let source = &mut context.source;
        let sentence = self.sentence(source).map_err(|error| match error.downcast_ref() {
            Some(quick_xml::Error::Encoding(_)) => source.fatal(source.line, not_utf8()),
            Some(quick_xml::Error::Io(cause)) => {
                source.fatal(source.line, std::io::Error::new(cause.kind(), cause.to_string()))
            }
            _ => source.fatal(source.line, format!("invalid XML: {error}")),
        });
        let Some(Sentence { mut line, id, text, terms }) = sentence? else {
            if self.has_categories && !self.has_terms && !self.ignore_labels {
                let cause =
                    "this seems to label aspect categories, which are not phrases of the text";
                return Err(Error::file(&source.path, format!("{cause}; {SPAN_ROWS}")));
            }
            return Ok(None);
        };
        if source.record_bytes > RECORD_BYTES {
            return Err(source.error(line, too_long()));
        }
        let mut example = Example::new(text);
        example.id = (!id.is_empty()).then(|| id.into());
        let example = context.complete(example, |example, context| {
            for (term_line, [start, end, phrase, polarity]) in &terms {
                if polarity.trim().eq_ignore_ascii_case("conflict") {
                    context.skip("`conflict` aspects");
                } else if phrase == "NULL" {
                    context.skip("opinions without a target");
                } else {
                    let span = SpanFields {
                        start: start.into(),
                        end: end.into(),
                        phrase: phrase.into(),
                        ..Default::default()
                    };
                    let range = span.locate(&example.text, &mut context.offsets);
                    let range = range.inspect_err(|_| line = *term_line)?;
                    example.spans.push(Span { range, label: context.labeller.label(polarity) });
                }
            }
            Ok(())
        });
        context.place(line, example)
    }
}
