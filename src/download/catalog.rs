//! Public data sets and lexicons that can be downloaded into a data folder.

use std::path::Path;

use sha2::{Digest, Sha256};

/// Where the files are, unless a mirror is given.
pub const ORIGIN: &str = "https://raw.githubusercontent.com";

/// A data set or a lexicon.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// What it is asked for by.
    pub name: &'static str,
    /// What it is, and whose.
    pub about: &'static str,
    /// What its makers allow.
    pub terms: &'static str,
    /// A repository and a commit, below the origin.
    pub source: &'static str,
    /// What it consists of.
    pub files: &'static [File],
}

/// One file of an [`Item`].
#[derive(Clone, Copy, Debug)]
pub struct File {
    /// Its place in the data folder.
    pub path: &'static str,
    /// Its place in the item's source.
    pub remote: &'static str,
    /// Its size.
    pub bytes: u64,
    /// Its SHA-256, in hexadecimal.
    pub sha256: &'static str,
}

/// All that can be downloaded.
pub const ITEMS: [Item; 4] = [
    Item {
        name: "sst",
        about: "Stanford Sentiment Treebank (Socher et al. 2013)",
        terms: "no licence is stated; cite its authors",
        source: "prrao87/fine-grained-sentiment/a4401669eecbe9dda494faf36afe1e6a0b065a38",
        files: &[
            File {
                path: "sst/train.txt",
                remote: "data/sst/raw_data/train.txt",
                bytes: 2_160_058,
                sha256: "e2f3f41b0b1e6d4dddc0effe3bfc2d27ed8928079aa9a03d652311614fc5feb7",
            },
            File {
                path: "sst/dev.txt",
                remote: "data/sst/raw_data/dev.txt",
                bytes: 280_825,
                sha256: "0e9336aed6e4730e19f58d00a77b3f0297efdb755f7b5e598c98a05e3f97ea40",
            },
            File {
                path: "sst/test.txt",
                remote: "data/sst/raw_data/test.txt",
                bytes: 559_614,
                sha256: "6e54806dee95cf80cd918e7dfb3f6770f6df24bf826f289a4d1f709e1c8f6761",
            },
        ],
    },
    Item {
        name: "mams",
        about: "Aspects in restaurant reviews (Jiang et al. 2019)",
        terms: "Apache-2.0",
        source: "siat-nlp/MAMS-for-ABSA/cddcdb0f423b3fdb2c76b70744737abed3a00d17",
        files: &[
            File {
                path: "mams/train.xml",
                remote: "data/MAMS-ATSA/raw/train.xml",
                bytes: 1_641_623,
                sha256: "26ba39142b28169ebc80408294f4e27493bd1e127c6aa2e85ab4bc750bf8017a",
            },
            File {
                path: "mams/dev.xml",
                remote: "data/MAMS-ATSA/raw/val.xml",
                bytes: 195_718,
                sha256: "5b7d225e2f9482a3814f15aed04ff8323105171a47d22d9899d871c4e0ba86ca",
            },
            File {
                path: "mams/test.xml",
                remote: "data/MAMS-ATSA/raw/test.xml",
                bytes: 196_660,
                sha256: "f1a5f53b785335e9c57a1f82b1415026f821040b9e9662a2e467d47a54f20aa9",
            },
        ],
    },
    Item {
        name: "vader",
        about: "The VADER lexicon (Hutto and Gilbert 2014)",
        terms: "MIT",
        source: "cjhutto/vaderSentiment/44fc044cd877310ee8278a0eadf34bcd50d41d06",
        files: &[File {
            path: "lexicons/vader.txt",
            remote: "vaderSentiment/vader_lexicon.txt",
            bytes: 426_786,
            sha256: "ec636f884f36b5de6a4d681b2f61c08c2ec90eeb440472033f3307d0d6fa8bc9",
        }],
    },
    Item {
        name: "afinn",
        about: "The AFINN lexicon, with its emoticons (Nielsen 2011)",
        terms: "Apache-2.0",
        source: "fnielsen/afinn/1d6dfd2b2b8a604eafdd2d175b7a682a0ea0217d",
        files: &[
            File {
                path: "lexicons/afinn.txt",
                remote: "afinn/data/AFINN-en-165.txt",
                bytes: 39_467,
                sha256: "3a06ace6047b203fc1adff0dd3d498ff68528d9206b84242fbce4fc2083a389b",
            },
            File {
                path: "lexicons/afinn-emoticons.txt",
                remote: "afinn/data/AFINN-emoticon-8.txt",
                bytes: 694,
                sha256: "3ac601e37182b0ba183ce90d7b1ad41bed1ed371f5cb758bf577f0285e746e17",
            },
        ],
    },
];

impl Item {
    /// Whether `folder` has all its files, unchanged.
    pub fn is_in(&self, folder: &Path) -> bool {
        self.files.iter().all(|file| file.is_in(folder))
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

impl File {
    /// Whether `folder` has it, unchanged.
    pub fn is_in(&self, folder: &Path) -> bool {
        let path = folder.join(self.path);
        path.metadata().is_ok_and(|file| file.len() == self.bytes)
            && std::fs::read(path).is_ok_and(|bytes| self.matches(&bytes))
    }

    fn matches(&self, bytes: &[u8]) -> bool {
        let digest = Sha256::digest(bytes);
        digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>() == self.sha256
    }
}
