//! The reasons for which runs cannot be compared.

use throng_analysis::statistics::FEWEST_WINDOWS;
use throng_warehouse::WarehouseError;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("run {id} is {status}, and has no results to compare")]
    NoResults { id: String, status: String },
    #[error(
        "run {id} is on both sides, and a run cannot be judged against itself; name the runs by id or folder"
    )]
    OnBothSides { id: String },
    #[error("the runs have no output or observer of the same name, so there is nothing to compare")]
    NothingInCommon,
    #[error(
        "`{metric}` does not mean the same in a paced run and in one with `--fast`; compare a `service` time"
    )]
    DependsOnPacing { metric: String },
    #[error("the runs do not both have `{metric}`; they have {shared}")]
    MetricNotShared { metric: String, shared: String },
    #[error(
        "too few points: a run needs {FEWEST_WINDOWS} seconds of measurements; run for longer, or give each side several runs, as in `A1,A2 B1,B2`"
    )]
    TooShort,
    #[error(transparent)]
    Warehouse(#[from] WarehouseError),
}
