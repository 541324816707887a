//! Steps that delete single instructions.

use super::super::edit::Form;
use super::super::instruction::Role;
use super::step::{Site, Step, Tactic};

/// If some of it matters, the other steps find which when less is left to choose from.
pub const DEBUG_INFORMATION: Step = Step {
    tactic: Tactic::AllOrNothing,
    ..Step::removing(|outline| Site::wherever(outline, |_, one| outline.is_debug_information(one)))
};

/// Code, variables, constants, types and imports, each with its names and decorations.
pub const UNNEEDED: Step = Step {
    tactic: Tactic::FindNeeded,
    ..Step::removing(|outline| {
        Site::wherever(outline, |at, one| {
            !outline.live[at] && matches!(one.role(), Role::Code | Role::Constant | Role::Type)
        })
    })
};

pub const ANNOTATIONS: Step =
    Step::removing(|outline| Site::wherever(outline, |_, one| one.role() == Role::Annotation));

pub const SETTINGS: Step =
    Step::removing(|outline| Site::wherever(outline, |_, one| one.role() == Role::Setting));

pub const WITH_USERS: Step =
    Step { form: Form::Defined, ..Step::removing(|outline| Site::wherever(outline, |_, _| true)) };

pub const WITHOUT_USERS: Step = Step { form: Form::Any, ..WITH_USERS };
