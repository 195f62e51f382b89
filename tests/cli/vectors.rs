use half::bf16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use super::{Folder, floats};

const PIECES: [&str; 6] = ["[UNK]", "fine", "dull", "film", "##s", "not"];
/// On a line through (1, 1, 5), so the first component holds all the spread.
const POSITIONS: [f32; 6] = [0.0, 3.0, -3.0, 1.0, -2.0, 1.0];
pub const TRAIN: &str = "train paper --train train.trees --epochs 1";

/// A model's `tokenizer.json` and `model.safetensors`.
pub fn tiny_model() -> [Vec<u8>; 2] {
    let vocab: serde_json::Value = PIECES.into_iter().zip(0..).collect();
    let model = json!({ "type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]",
        "continuing_subword_prefix": "##", "max_input_chars_per_word": 100 });
    let tokenizer = json!({ "version": "1.0", "added_tokens": [], "model": model,
        "pre_tokenizer": { "type": "BertPreTokenizer" } });
    let table = POSITIONS.map(|x| [1.0 + x, 1.0 - x, 5.0].map(bf16::from_f32));
    let table = TensorView::new(Dtype::BF16, vec![6, 3], bytemuck::cast_slice(&table)).unwrap();
    let weights = safetensors::serialize([("bert.embeddings.word_embeddings.weight", table)], None);
    [tokenizer.to_string().into(), weights.unwrap()]
}

#[test]
fn text_and_binary_vector_files_give_the_same_model() {
    let folder = Folder::new();
    let entries = [("film", [0.1f32, 10.0]), ("Fine", [-2.5, f32::from_bits(0x3f0a_200a)])];
    let text: String =
        entries.iter().map(|(word, [a, b])| format!("{word} {a} {b} \r\n")).collect();
    let binary = |end: &'static [u8]| {
        let record = |(word, vector): &(&str, [f32; 2])| {
            [word.as_bytes(), b" ", bytemuck::cast_slice(vector), end].concat()
        };
        [b"2 2\n".to_vec(), entries.iter().flat_map(record).collect()].concat()
    };
    let files = [text.clone().into(), format!("2 2\n{text}").into(), binary(b"\n"), binary(b"")];
    for file in &files {
        folder.write("vectors", file);
        folder.ok(&format!("{TRAIN} --vectors vectors --out m"));
        let fixed = floats(&folder.read("m"), "embed.fixed");
        assert_eq!([&fixed[..2], &fixed[6..8]], [entries[1].1, entries[0].1]);
    }
    for (file, message) in [
        (files[3][..files[3].len() - 1].to_vec(), "vector 2: the file is cut short"),
        (b"1 1\na \x00\x00\xc0\x7f".into(), "not finite"),
        ("\u{b}\u{a0}\n".into(), "holds no vectors"),
        (b"a 1 2\nfilm \t 2\n".into(), "has 1 numbers"),
        (b"a 1\nunused NaN\n".into(), "vectors:2: \"NaN\" is not a finite"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0".into(), "give its .vec file"),
    ] {
        folder.write("vectors", file);
        folder.fails(&format!("{TRAIN} --vectors vectors --set max_vectors=1"), 1, message);
    }
}

#[test]
fn a_folder_gives_centred_and_scaled_components_and_the_model_needs_it_no_more() {
    let folder = Folder::new();
    let [tokenizer, weights] = tiny_model();
    std::fs::create_dir(folder.0.path().join("tiny")).unwrap();
    folder.write("tiny/tokenizer.json", tokenizer);
    folder.fails(&format!("{TRAIN} --vectors tiny"), 1, "has no model.safetensors");
    folder.write("tiny/model.safetensors", weights);
    folder.ok(&format!("{TRAIN} --vectors tiny --set hub_dim=1 --out m"));
    folder.fails(
        &format!("{TRAIN} --vectors tiny --out tiny/model.safetensors"),
        1,
        "overwrite an input",
    );
    std::fs::remove_dir_all(folder.0.path().join("tiny")).unwrap();

    let table = floats(&folder.read("m"), "embed.pieces");
    let unit = 0.25f32.copysign(table[1]);
    assert!(
        table.iter().zip(POSITIONS).all(|(found, x)| (found - unit * x).abs() < 1e-5),
        "{table:?}"
    );
    let model = gbrnn::Model::from_bytes(&folder.read("m")).unwrap();
    assert!(
        (model.word_vector("#Films").unwrap()[0] - (table[3] + table[4]) / 2f32.sqrt()).abs()
            < 1e-6
    );
    assert!(folder.ok("check --model m --data train.trees --backend cpu --json").json().len() > 12);
}

/// Writes a model folder with these tensors, each of a type, a shape and its bytes.
fn write_model(folder: &Folder, tokenizer: &[u8], tensors: &[(&str, Dtype, &[usize], &[u8])]) {
    let views = tensors.iter().map(|&(name, dtype, shape, bytes)| {
        (name, TensorView::new(dtype, shape.into(), bytes).unwrap())
    });
    std::fs::create_dir_all(folder.0.path().join("tiny")).unwrap();
    folder.write("tiny/tokenizer.json", tokenizer);
    folder.write("tiny/model.safetensors", safetensors::serialize(views, None).unwrap());
}

#[test]
fn a_model2vec_table_is_mapped_and_weighted() {
    let [tokenizer, _] = tiny_model();
    let rows = [1i8, -3];
    let table = ("embeddings", Dtype::I8, &[2, 1][..], bytemuck::cast_slice(&rows));
    let mapping = [0i64, 0, 1, 0, 1, 0];
    let mapping = ("mapping", Dtype::I64, &[6][..], bytemuck::cast_slice(&mapping));
    let weights = [0.0, 3.0, 1.0, 1.0, 2.0 / 3.0, 1.0f64];
    let weights = ("weights", Dtype::F64, &[6][..], bytemuck::cast_slice(&weights));
    let train = format!("{TRAIN} --vectors tiny --out m");

    let folder = Folder::new();
    write_model(&folder, &tokenizer, &[table, mapping, weights]);
    folder.ok(&train);
    let found = floats(&folder.read("m"), "embed.pieces");
    let unit = 0.25f32.copysign(found[1]);
    assert!(itertools::zip_eq(&found, POSITIONS).all(|(found, x)| (found - unit * x).abs() < 1e-5));

    let beyond = ("mapping", Dtype::I32, &[6][..], bytemuck::cast_slice(&[0, 0, 1, 0, 2, -1]));
    for (tensors, message) in [
        (&[table][..], "its table has 2 rows, and its tokenizer 6 pieces"),
        (&[table, weights], "`weights` does not have a number for each piece"),
        (&[table, beyond], "`mapping` is not a list of rows"),
    ] {
        let folder = Folder::new();
        write_model(&folder, &tokenizer, tensors);
        folder.fails(&train, 1, message);
    }
}

#[test]
fn a_tokenizer_may_normalize_by_a_regular_expression() {
    let vocab = ["<unk>", "▁fine", "▁dull", "▁film", "s", "▁not"].map(|piece| json!([piece, -1.0]));
    let tokenizer = json!({ "version": "1.0", "added_tokens": [],
        "normalizer": { "type": "Replace", "pattern": { "Regex": "[0-9]+" }, "content": "i" },
        "pre_tokenizer": { "type": "Metaspace", "replacement": "▁", "add_prefix_space": true },
        "model": { "type": "Unigram", "unk_id": 0, "vocab": vocab } });
    let table = ("shared.weight", Dtype::F32, &[6, 1][..], bytemuck::cast_slice(&POSITIONS));
    let folder = Folder::new();
    write_model(&folder, tokenizer.to_string().as_bytes(), &[table]);
    folder.ok(&format!("{TRAIN} --vectors tiny --out m"));
    let model = gbrnn::Model::from_bytes(&folder.read("m")).unwrap();
    let [spelled, misspelled] = ["fine", "f12ne"].map(|word| model.word_vector(word).unwrap()[0]);
    assert!(spelled == misspelled && (spelled.abs() - 0.75).abs() < 1e-5, "{misspelled}");
}

#[test]
fn lexicon_columns_and_subwords_reach_words_that_training_never_saw() {
    let folder = Folder::new();
    folder.write("a.tsv", "fine\t2\nsuperb\t4\ndull\t-1\n");
    folder.write("b.csv", "word,score\nSuperb,-0.5\n");
    folder.ok(&format!(
        "{TRAIN} --lexicon a.tsv --lexicon b.csv --learned-dim 2 --set subwords=50 --out m"
    ));
    let file = folder.read("m");
    assert_eq!(
        SafeTensors::deserialize(&file).unwrap().tensor("embed.subwords").unwrap().shape(),
        [50, 2]
    );
    let model = gbrnn::Model::from_bytes(&file).unwrap();
    assert_eq!(
        [&model.word_vector("#SUPERB").unwrap()[..2], &model.word_vector("fine").unwrap()[..2]],
        [[4.0, -4.0], [2.0, 0.0]]
    );
    assert!(model.word_vector("dullest").unwrap()[2..].iter().all(|&x| x != 0.0));
}
