//! Compiles the C that METIS runs on in hivemem.

fn main() {
    const SOURCE: &str = "src/os/metis.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    #[cfg(feature = "metis")]
    cc::Build::new().file(SOURCE).compile("hivemem_metis");
}
