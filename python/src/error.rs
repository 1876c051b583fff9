//! The engine's errors as Python's exceptions.

use hivemem::Error as Engine;
use pyo3::exceptions::*;
use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, Error>;

/// What `?` makes of either kind of error. It needs no GIL until it is raised.
pub enum Error {
    Engine(Engine),
    Python(PyErr),
}

impl From<Engine> for Error {
    fn from(error: Engine) -> Self {
        Self::Engine(error)
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl Error {
    /// For a call whose argument names a host or a folder, which Python treats as it does a file.
    pub fn of_a_place(self) -> Self {
        Self::Python(match self {
            Self::Engine(error @ Engine::NotFound { .. }) => PyFileNotFoundError::new_err(error.to_string()),
            Self::Engine(error @ Engine::AlreadyExists { .. }) => PyFileExistsError::new_err(error.to_string()),
            Self::Engine(error @ Engine::Gone { .. }) => PyConnectionResetError::new_err(error.to_string()),
            other => return other,
        })
    }
}

pyo3::import_exception!(hivemem._errors, GroupError);
pyo3::import_exception!(hivemem._errors, RankError);
pyo3::import_exception!(hivemem._errors, SamplerError);
pyo3::import_exception!(hivemem._errors, UnavailableError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let error = match error {
            Error::Engine(error) => error,
            Error::Python(raised) => return raised,
        };
        let text = error.to_string();
        if let Some(name) = hivemem::binding::name_at_fault(&error) {
            let raised = PyValueError::new_err(text);
            return Python::attach(|py| raised.value(py).setattr("_id", name).err()).unwrap_or(raised);
        }
        match error {
            Engine::Os { code: Some(code), .. } => {
                // Python shows the number itself, and chooses the subclass by it.
                PyOSError::new_err((code, text.replace(&format!(" (os error {code})"), "")))
            }
            Engine::Os { .. } => PyOSError::new_err(text),
            Engine::OutOfMemory { .. } => PyMemoryError::new_err(text),
            Engine::NotFound { .. } => PyKeyError::new_err(text),
            Engine::WrongDType { .. } => PyTypeError::new_err(text),
            Engine::OutOfRange { id, .. } => Python::attach(|py| {
                // A servable's stage tells by it whether the request is at fault.
                let raised = PyIndexError::new_err(text);
                raised.value(py).setattr("_id", id).err().unwrap_or(raised)
            }),
            Engine::Invalid { .. }
            | Engine::AlreadyExists { .. }
            | Engine::WrongShape { .. }
            | Engine::BadFile { .. }
            | Engine::BadLine { .. }
            | Engine::Frozen { .. }
            | Engine::ReadOnly { .. }
            | Engine::NotFrozen { .. }
            | Engine::Elsewhere { .. } => PyValueError::new_err(text),
            Engine::Refused { .. } => PyConnectionRefusedError::new_err(text),
            Engine::Timeout { .. } => PyTimeoutError::new_err(text),
            Engine::RankFailed { rank, pid, .. } => RankError::new_err((text, rank, pid)),
            Engine::CollectiveMismatch { .. } | Engine::Gone { .. } => GroupError::new_err(text),
            Engine::SamplerFailed { .. } => SamplerError::new_err(text),
            Engine::Unavailable { .. } => UnavailableError::new_err(text),
            _ => PyRuntimeError::new_err(text),
        }
    }
}
