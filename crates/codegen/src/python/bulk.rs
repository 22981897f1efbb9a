//! Which dict types are too bulky for mypy.
//!
//! It spells out a `TypedDict` wherever one is used, and three times in each `Input`, so its work grows
//! exponentially with their depth. One dashboard of AWS's would take it gigabytes.

use crate::model::{Package, Type};

/// The most types that one dict may spell out.
const LIMIT: usize = 30_000;

/// For each of the package's types, whether mypy is to take its dict for any mapping.
pub fn too_bulky(package: &Package) -> Vec<bool> {
    let mut scale = Scale { package, sizes: vec![None; package.types.len()] };
    (0..package.types.len()).map(|index| scale.named(index) > LIMIT).collect()
}

struct Scale<'a> {
    package: &'a Package,
    sizes: Vec<Option<usize>>,
}

impl Scale<'_> {
    fn named(&mut self, index: usize) -> usize {
        if let Some(known) = self.sizes[index] {
            return known;
        }
        // A type that leads back to itself is not spelt out again.
        self.sizes[index] = Some(1);
        let named = &self.package.types[index];
        let fields = named.properties().iter().filter(|_| named.is_input);
        let size = fields.map(|field| self.input(&field.of)).fold(1, usize::saturating_add);
        *self.sizes[index].insert(size)
    }

    fn input(&mut self, of: &Type) -> usize {
        let inner = match of {
            Type::Named(index) => Some(self.named(*index)).filter(|&size| size <= LIMIT).unwrap_or(1),
            Type::List(item) | Type::Map(item) => self.input(item),
            Type::Union(members) => {
                members.iter().map(|member| self.input(member)).fold(0, usize::saturating_add)
            }
            _ => 0,
        };
        inner.saturating_mul(3)
    }
}
