//! Which declarations need which. Nothing here recurses on the graph, so a chain may be any length.

use std::collections::{HashMap, VecDeque};

use plumb_core::Diagnostic;
use plumb_core::guard::fields::nearest_spelling;
use plumb_engine::monitor::RunInfo;

use crate::codes;
use crate::fault::{MAX_ERRORS, Position};
use crate::syntax::expr::Use;
use crate::syntax::template::{Body, Declaration};

/// The variable that describes the run.
pub(super) const PULUMI: &str = "pulumi";

/// Declarations go by their index.
pub(super) struct Graph<'a> {
    declarations: &'a [Declaration],
    run: &'a RunInfo,
    names: HashMap<&'a str, usize>,
    /// By package.
    pub default_providers: HashMap<&'a str, usize>,
    pub needs: Vec<Vec<usize>>,
}

/// What the first name in a `${...}` stands for.
pub(super) enum Binding {
    Declared(usize),
    Pulumi,
    /// A full key that the stack's config has, although the program does not declare it.
    Config(String),
}

impl<'a> Graph<'a> {
    pub(super) fn new(declarations: &'a [Declaration], run: &'a RunInfo) -> Result<Self, Vec<Diagnostic>> {
        let mut graph = Self {
            declarations,
            run,
            names: HashMap::new(),
            default_providers: HashMap::new(),
            needs: Vec::new(),
        };
        let mut errors: Vec<_> =
            (0..declarations.len()).filter_map(|index| graph.declare(index).err()).take(MAX_ERRORS).collect();
        if errors.is_empty() {
            graph.needs =
                declarations.iter().map(|declaration| graph.needs_of(declaration, &mut errors)).collect();
            graph.put_version_check_first();
            errors.extend(graph.cycle());
        }
        if errors.is_empty() { Ok(graph) } else { Err(errors) }
    }

    fn declare(&mut self, index: usize) -> Result<(), Diagnostic> {
        let Declaration { name, at, body } = &self.declarations[index];
        let line_of = |index: usize| self.declarations[index].at.line;
        match body {
            Body::Output(_) | Body::RequiredVersion(_) => return Ok(()),
            _ if &**name == PULUMI => {
                return Err(at.malformed("the name `pulumi` is reserved", "choose another"));
            }
            Body::Resource(resource) if resource.is_default_provider => {
                if let Some(other) = self.default_providers.insert(resource.token.package(), index) {
                    let message =
                        format!("line {} has a default provider for this package already", line_of(other));
                    return Err(at.malformed(message, "keep `defaultProvider` on one of them"));
                }
            }
            _ => {}
        }
        match self.names.insert(self.local_name(name), index) {
            Some(other) => {
                Err(at
                    .malformed(format!("`{name}` is declared on line {} too", line_of(other)), "rename one"))
            }
            None => Ok(()),
        }
    }

    /// No resource is made before `requiredVersion` has been checked.
    fn put_version_check_first(&mut self) {
        let is_check = |declaration: &Declaration| matches!(declaration.body, Body::RequiredVersion(_));
        let check = self.declarations.iter().position(is_check);
        for (declaration, needs) in self.declarations.iter().zip(&mut self.needs) {
            needs.extend(check.filter(|_| matches!(declaration.body, Body::Resource(_))));
        }
    }

    fn local_name<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(&self.run.project).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name)
    }

    pub(super) fn config_key(&self, name: &str) -> String {
        if name.contains(':') { name.to_owned() } else { format!("{}:{name}", self.run.project) }
    }

    pub(super) fn bind(&self, name: &str) -> Option<Binding> {
        match self.names.get(self.local_name(name)) {
            Some(&index) => Some(Binding::Declared(index)),
            None if name == PULUMI => Some(Binding::Pulumi),
            None => Some(self.config_key(name))
                .filter(|key| self.run.config.contains_key(key))
                .map(Binding::Config),
        }
    }

    fn needs_of(&self, declaration: &'a Declaration, errors: &mut Vec<Diagnostic>) -> Vec<usize> {
        let mut needs = Vec::new();
        declaration.walk(&mut |used| match used {
            Use::Access(access, at) => match self.bind(&access.root) {
                Some(Binding::Declared(index)) => needs.push(index),
                None if errors.len() < MAX_ERRORS => errors.push(self.unbound(&access.root, at)),
                _ => {}
            },
            Use::Type { token, has_provider } | Use::Function { token, has_provider } => {
                let takes_default = !has_provider && token.provided_package().is_none();
                needs.extend(self.default_providers.get(token.package()).filter(|_| takes_default));
            }
        });
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    fn unbound(&self, name: &str, at: Position) -> Diagnostic {
        let message = format!("there is no resource, variable or config key `{name}`");
        let config = self.run.config.keys().map(|key| self.local_name(key));
        match nearest_spelling(name, self.names.keys().copied().chain(config).chain([PULUMI])) {
            Some(meant) => at.misspelt(message, meant),
            None => {
                let remedy = format!("declare it, or write `$${{{name}}}` if the text is meant as it stands");
                at.error(codes::UNKNOWN_YAML_NAME, message, remedy)
            }
        }
    }

    fn cycle(&self) -> Option<Diagnostic> {
        const NAMED: usize = 12;
        let mut schedule = Schedule::new(&self.needs);
        while let Some(index) = schedule.next() {
            schedule.finish(index);
        }
        // Whatever is stuck needs something else that is stuck, so following those needs must come round.
        let is_stuck = |index: &usize| schedule.waiting[*index] > 0;
        let mut next = (0..self.needs.len()).find(is_stuck)?;
        let (mut path, mut places) = (Vec::new(), HashMap::new());
        while *places.entry(next).or_insert(path.len()) == path.len() {
            path.push(&self.declarations[next]);
            next = self.needs[next].iter().copied().find(is_stuck)?;
        }
        let circle = &path[places[&next]..];
        let mut names: Vec<_> = circle.iter().take(NAMED).map(|member| member.name.to_string()).collect();
        names.extend((circle.len() > NAMED).then(|| format!("({} more)", circle.len() - NAMED)));
        let message =
            format!("these need each other in a cycle: {} -> {}", names.join(" -> "), circle[0].name);
        Some(circle[0].at.error(codes::YAML_CYCLE, message, "remove one of those references"))
    }
}

/// Hands out each declaration once all that it needs are finished.
pub(super) struct Schedule {
    /// How many needs each has left.
    waiting: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    ready: VecDeque<usize>,
}

impl Schedule {
    pub(super) fn new(needs: &[Vec<usize>]) -> Self {
        let mut dependents = vec![Vec::new(); needs.len()];
        for (index, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|&need| dependents[need].push(index));
        }
        let ready = (0..needs.len()).filter(|&index| needs[index].is_empty()).collect();
        Self { waiting: needs.iter().map(Vec::len).collect(), dependents, ready }
    }

    pub(super) fn next(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    pub(super) fn finish(&mut self, index: usize) {
        for &dependent in &self.dependents[index] {
            self.waiting[dependent] -= 1;
            if self.waiting[dependent] == 0 {
                self.ready.push_back(dependent);
            }
        }
    }
}
