//! Literals that may hold outputs.

/// Formats plain values and outputs into an `Output<String>`.
///
/// ```ignore
/// plumb::format!("{scheme}://{}:{}", service.host(), service.port())
/// plumb::format!("{host}:{port}", host = service.host(), port = 8080)
/// ```
///
/// Outputs must be arguments; only plain values can be captured by name.
#[macro_export]
macro_rules! format {
    ($text:literal $(, $name:ident = $argument:expr)+ $(,)?) => {
        $crate::format!(@fill $text $([$name =] $argument),+)
    };
    ($text:literal $(, $argument:expr)* $(,)?) => {
        $crate::format!(@fill $text $([] $argument),*)
    };
    (@fill $text:literal $([$($name:tt)*] $argument:expr),*) => {{
        #[allow(unused_imports)]
        use $crate::generated::PlainArgument as _;
        let template = $crate::generated::Template::default();
        let text = template.fill(::core::format_args!(
            $text $(, $($name)* $crate::generated::Argument(&$argument).place(&template))*
        ));
        text
    }};
}

/// A list of plain values and outputs: `plumb::list!["10.0.0.1", server.address()]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => {
        $crate::Mixed::list([$($crate::Mixed::item($item)),*])
    };
}

/// A map of plain values and outputs: `plumb::map! { "user" => "admin", "password" => password }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::Mixed::map([$((::std::string::String::from($key), $crate::Mixed::item($value))),*])
    };
}

/// JSON that may hold outputs, as an `Output<Value>`. A computed key goes in parentheses.
///
/// ```ignore
/// plumb::json!({ "Effect": "Allow", "Resource": [bucket.arn()] }).to_json()
/// ```
#[macro_export]
macro_rules! json {
    ($($json:tt)+) => {
        $crate::Output::<$crate::Value>::from_node($crate::json_node!($($json)+))
    };
}

/// Takes one entry a step. A value is one token tree (`null`, a list, an object), or else an expression.
#[doc(hidden)]
#[macro_export]
macro_rules! json_node {
    (@list [$($done:expr,)*]) => { $crate::generated::Node::List(::std::vec![$($done),*]) };
    (@list [$($done:expr,)*] $item:tt $(, $($rest:tt)*)?) => {
        $crate::json_node!(@list [$($done,)* $crate::json_node!($item),] $($($rest)*)?)
    };
    (@list [$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::json_node!(@list [$($done,)* $crate::json_node!($item),] $($($rest)*)?)
    };
    (@object [$($done:expr,)*]) => { $crate::generated::Node::Json([$($done),*].into()) };
    (@object [$($done:expr,)*] $key:tt : $value:tt $(, $($rest:tt)*)?) => {
        $crate::json_node!(@object [$($done,)* ($key.into(), $crate::json_node!($value)),] $($($rest)*)?)
    };
    (@object [$($done:expr,)*] $key:tt : $value:expr $(, $($rest:tt)*)?) => {
        $crate::json_node!(@object [$($done,)* ($key.into(), $crate::json_node!($value)),] $($($rest)*)?)
    };
    (null) => { $crate::generated::Node::Plain($crate::Value::Null) };
    ([$($items:tt)*]) => { $crate::json_node!(@list [] $($items)*) };
    ({$($entries:tt)*}) => { $crate::json_node!(@object [] $($entries)*) };
    ($value:expr) => { $crate::Input::<$crate::Value>::into_node($value) };
}
