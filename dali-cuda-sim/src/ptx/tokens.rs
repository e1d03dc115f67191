//! Splits PTX into words, strings and punctuation, and walks over them.

use crate::error::{Error, Result, error};

struct Token<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        let (mut tokens, mut offset, mut line) = (Vec::new(), 0, 1);
        while offset < source.len() {
            let text = first_token(&source[offset..]);
            if text.starts_with(char::is_whitespace)
                || ["//", "/*"].iter().any(|c| text.starts_with(c))
            {
                line += text.matches('\n').count();
            } else {
                tokens.push(Token { text, offset, line });
            }
            offset += text.len();
        }
        Self { source, tokens, position: 0 }
    }

    /// The token after `skipped` others, or nothing at the end.
    pub fn peek_past(&self, skipped: usize) -> &'a str {
        self.tokens.get(self.position + skipped).map_or("", |token| token.text)
    }

    pub fn peek(&self) -> &'a str {
        self.peek_past(0)
    }

    pub fn take(&mut self) -> Result<&'a str> {
        let token = self.tokens.get(self.position).ok_or_else(|| self.unexpected())?;
        self.position += 1;
        Ok(token.text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Result {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Takes the next token if `convert` accepts it.
    pub fn take_as<T>(&mut self, convert: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = convert(self.peek()).ok_or_else(|| self.unexpected())?;
        self.take().map(|_| value)
    }

    pub fn skip_past(&mut self, text: &str) -> Result {
        while self.take()? != text {}
        Ok(())
    }

    pub fn skip_line(&mut self) {
        let line = self.line();
        while self.tokens.get(self.position).is_some_and(|token| token.line == line) {
            self.position += 1;
        }
    }

    pub fn line(&self) -> usize {
        self.tokens.get(self.position).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    /// The source from the next token on.
    pub fn rest(&self) -> &'a str {
        self.tokens.get(self.position).map_or("", |token| &self.source[token.offset..])
    }

    pub fn unexpected(&self) -> Error {
        match self.peek() {
            "" => error!(InvalidPtx, "the PTX ends early"),
            text => error!(InvalidPtx, "PTX line {}: unexpected `{text}`", self.line()),
        }
    }
}

fn first_token(text: &str) -> &str {
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    let len = match text.as_bytes() {
        [b'/', b'/', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'"', ..] => through(1, "\""),
        bytes => word_len(bytes).max(text.chars().next().map_or(0, char::len_utf8)),
    };
    &text[..len]
}

fn word_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    loop {
        len += match bytes[len..] {
            // As in `ld.global.L1::evict_last`; one colon ends a label.
            [b':', b':', ..] => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => 1,
            _ => return len,
        }
    }
}
