//! What only the engine's own types can show. The worked cases are in the root's tests.

mod causes;
mod column;
mod engine;
mod fan;
mod normals;
