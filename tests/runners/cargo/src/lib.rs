/// ```
/// fixture::documented();
/// ```
pub fn documented() {}

#[cfg(test)]
mod tests {
    #[test]
    fn passes() {
        println!("some output");
    }

    #[test]
    fn fails() {
        println!("running 1 test\ntest quoted ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured");
        panic!("boom");
    }

    #[test]
    #[ignore = "for a reason"]
    fn is_skipped() {}

    #[test]
    #[should_panic]
    fn panics() {
        panic!("as it should");
    }
}
