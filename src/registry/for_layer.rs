//! What the Vulkan layer needs of a registry. It is not part of the stable API.

use super::Registry;
use crate::compile::{Artifact, CompileRequest, current};
use crate::shader::Shader;
use crate::stats::Overhead;
use std::panic::Location;

#[doc(hidden)]
impl Registry {
    /// A compile that is saved if it fails or crashes, and is otherwise in no run and no count.
    #[track_caller]
    pub fn shader_for_failures(&self, name: &str, input: Artifact<'_>) -> Shader {
        let (_overhead, site) = (Overhead::begin(), Location::caller().into());
        let beginning =
            || CompileRequest { is_only_for_failures: true, ..self.beginning(name, input, site) };
        Shader::new(self.is_on().then(|| current::begin(beginning())))
    }

    /// Says `text` to the user, once.
    pub fn notice(&self, text: &str) {
        self.context().reporter.notice(text);
    }
}
