//! Text from users and hosts: decoding it, comparing it, and keeping it text wherever it is shown.

mod decode;
mod escape;
mod secrets;
pub mod units;
mod words;

pub use decode::{NotText, decode, decode_lossy, line_and_column, lines};
pub use escape::{
    block, command_line, csv_field, excerpt, one_line, os_command_line, powershell_word,
    shell_os_word, shell_word,
};
pub use secrets::{MASK, looks_secret, mask_secrets};
pub use words::{around, counted, duration, folded, headline, nearest, same_name, some_of};
