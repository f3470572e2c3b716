//! `-cpu` and `--mattr`.

use rvrun_frontend::{EXTENSIONS, Features, Isa};

fn cpu(text: &str) -> Isa {
    Isa::from_cpu(text).unwrap()
}

fn mattr(text: &str) -> Isa {
    let mut isa = Isa::default();
    isa.apply_mattr(text).unwrap();
    isa
}

fn names(features: Features) -> String {
    features.names().collect::<Vec<_>>().join(" ")
}

#[test]
fn takes_the_strings_that_ci_files_hold() {
    assert_eq!(cpu("max"), Isa::default());
    let ones = cpu("rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true");
    assert!(ones.tail_ones && ones.mask_ones && ones.features.contains(Features::V | Features::ZVE64D));
    assert_eq!(cpu("rv64,g=true,c=true,v=true,vext_spec=v1.0,vlen=128,elen=64"), cpu("rv64,v"));
    let wide = cpu("rv64,zba=true,zbb=true,zbc=true,zbs=true,v=true,vlen=512,zfh=true,x-zvfh=true");
    assert!(wide.vlen == 512 && wide.features.contains(Features::ZVFH | Features::ZVFHMIN | Features::ZFH));
    let crypto = cpu("rv64,v=on,vext_spec=v1.0,zbkx=on,zk=on,zks=on").features;
    assert!(crypto.contains(Features::ZKNE | Features::ZKR | Features::ZKSH) && !crypto.contains(Features::ZVKNED));
    assert_eq!(cpu("rv64,Zfh=true,x-v=true"), cpu("rv64,zfh=on,v=on"));
    assert_eq!(cpu("max,h=false,zcmp=off,"), Isa::default());
}

#[test]
fn models_differ_as_the_profiles_do() {
    assert_eq!(names(cpu("rv64i").features), "i");
    assert_eq!(
        names(cpu("rva23u64").features - cpu("rva22u64").features),
        "v zicond zihintntl zimop zawrs zfa zcb zcmop zvbb zve32f zve32x zve64d zve64f zve64x zvfhmin zvkb zvkt supm"
    );
}

#[test]
fn switching_follows_implications_both_ways() {
    assert_eq!(names(cpu("rv64i,zfh=true").features), "i f zicsr zfh zfhmin");
    assert_eq!(names(cpu("rv64i,zba=on,zbb=on,zbs=on").features), "i b zba zbb zbs");
    let lost = |text| names(Features::all() - mattr(text).features);
    assert_eq!(lost("-zbb"), "b zbb");
    assert_eq!(lost("-b"), "b zba zbb zbs");
    assert_eq!(lost("-c"), "c zca zcb zcd zcmop");
    assert_eq!(lost("-zcd"), lost("-c"));
    assert_eq!(lost("-zbb,+zbb"), "");
    assert!(!mattr("-d").features.names().any(|name| name.starts_with("zv")));
    assert_eq!(mattr("+zvl512b,+zvl256b").vlen, 512);
}

#[test]
fn every_extension_can_be_switched() {
    for extension in &EXTENSIONS[1..] {
        let name = extension.name();
        assert!(!mattr(&format!("-{name}")).features.contains(extension.feature), "{name}");
        assert!(cpu(&format!("rv64i,{name}=on")).features.contains(extension.feature | extension.implies()), "{name}");
        assert!(Isa::cpu_help().contains(&format!("\n  {name} ")));
    }
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    for (text, message) in [
        ("", "unknown CPU model ``; `-cpu help` lists them"),
        ("rva23", "unknown CPU model `rva23`; `-cpu help` lists them"),
        ("rva23s64", "unknown CPU model `rva23s64`; did you mean `rva23u64`?"),
        ("max,zicnd=on", "unknown extension `zicnd`; did you mean `zicond`?"),
        ("max,vlenb=16", "unknown extension `vlenb`; did you mean `vlen`?"),
        ("max,é\nq", "unknown extension `é\\nq`; `-cpu help` lists them"),
        ("max,v=maybe", "`v` takes true or false, not `maybe`"),
        ("max,vlen=192", "`vlen` must be a power of two from 128 to 1024, not `192`"),
        ("max,vlen=2048", "`vlen` must be a power of two from 128 to 1024, not `2048`"),
        ("max,vext_spec=v0.7.1", "`vext_spec` can only be v1.0, not `v0.7.1`"),
        ("max,zfinx=true", "`zfinx` is not supported"),
        ("max,i=false", "the base instructions `i` cannot be switched off"),
    ] {
        assert_eq!(Isa::from_cpu(text).unwrap_err().to_string(), message);
    }
    assert_eq!(Isa::default().apply_mattr("v").unwrap_err().to_string(), "`v` needs a sign: `+v` or `-v`");
}
