# The second paper's real corpora: snakemake --cores 8 --configfile config/quantumclef.yaml
# Each is downloaded once. To use a copy of your own, give its path in place of the address.
# The paper's claims are judged on the datasets that have a `corpus`.
# Needs the `embedding` extra.

results: results/quantumclef

datasets:
  mq2007:
    corpus: mq2007
    format: svmlight
    query: qid
    # No checksum of this copy is known, so its parts are checked by their length.
    parts:
      - url: https://raw.githubusercontent.com/xeniaqian94/RLeToR/17c4bbcd8f2a76367528c46c6a0306826667106c/data/MQ2007/S1.txt
        lines: 14013
      - url: https://raw.githubusercontent.com/xeniaqian94/RLeToR/17c4bbcd8f2a76367528c46c6a0306826667106c/data/MQ2007/S2.txt
        lines: 14290
      - url: https://raw.githubusercontent.com/xeniaqian94/RLeToR/17c4bbcd8f2a76367528c46c6a0306826667106c/data/MQ2007/S3.txt
        lines: 13855
      - url: https://raw.githubusercontent.com/xeniaqian94/RLeToR/17c4bbcd8f2a76367528c46c6a0306826667106c/data/MQ2007/S4.txt
        lines: 13813
      - url: https://raw.githubusercontent.com/xeniaqian94/RLeToR/17c4bbcd8f2a76367528c46c6a0306826667106c/data/MQ2007/S5.txt
        lines: 13652
    credit: LETOR 4.0, labelled by the TREC Million Query judges; a third party's copy
    cite: qin2013
    terms: Microsoft's LETOR terms.
  mq2008:
    corpus: mq2008
    format: svmlight
    query: qid
    parts:
      - url: https://raw.githubusercontent.com/hurshprasad/active-learning-elo-letor/e4ec1f3a8aaec7de220ee6981bb3de9ef4e45999/data/MQ2008/S1.txt
        checksum: sha256:f754c61c4a5e2a14b330af767f12d1e88bab336219ae4f6f91a774f8f68b078e
      - url: https://raw.githubusercontent.com/hurshprasad/active-learning-elo-letor/e4ec1f3a8aaec7de220ee6981bb3de9ef4e45999/data/MQ2008/S2.txt
        checksum: sha256:2104c4f23f0119e0b0726bd80d1170822f37f63639879b0cf8fb43a301517903
      - url: https://raw.githubusercontent.com/hurshprasad/active-learning-elo-letor/e4ec1f3a8aaec7de220ee6981bb3de9ef4e45999/data/MQ2008/S3.txt
        checksum: sha256:ec7a1b9db068aa6d5e8c4d42d5f7b2a727543b9c1f79c30bed746568fb87ed03
      - url: https://raw.githubusercontent.com/hurshprasad/active-learning-elo-letor/e4ec1f3a8aaec7de220ee6981bb3de9ef4e45999/data/MQ2008/S4.txt
        checksum: sha256:971ab752d71d7b019c1c512d7ba4a05b1198bdeeda57a10dd69c62f3ac47dbb9
      - url: https://raw.githubusercontent.com/hurshprasad/active-learning-elo-letor/e4ec1f3a8aaec7de220ee6981bb3de9ef4e45999/data/MQ2008/S5.txt
        checksum: sha256:ce33aa98a1cc42847008f2d4280c30a52b6c8491206893cbc97e412ccb97426b
    credit: LETOR 4.0, labelled by the TREC Million Query judges; a third party's copy
    cite: qin2013
    terms: Microsoft's LETOR terms.

  # Fetched only when a study lists it and you set terms_accepted.
  istella_s: &istella
    format: svmlight
    query: qid
    parts:
      - &istella_s
        url: http://library.istella.it/dataset/istella-s-letor.tar.gz
        checksum: sha256:41b21116a3650cc043dbe16f02ee39f4467f9405b37fdbcc9a6a05e230a38981
        member: sample/train.txt
      - {<<: *istella_s, member: sample/vali.txt}
      - {<<: *istella_s, member: sample/test.txt}
    large: true
    credit: Istella LETOR, by Istella
    terms: Non-commercial use, under the Istella LETOR licence agreement.
    terms_accepted: false
  istella:
    <<: *istella
    parts:
      - &istella_full
        url: http://library.istella.it/dataset/istella-letor.tar.gz
        checksum: sha256:d45899d9a6a0e48afb250aac7ee3dc50e73e263687f15761d754515cd8284e0b
        member: full/train.txt
      - {<<: *istella_full, member: full/test.txt}

  # Last.fm stands in for the competition's private music data.
  lastfm_100: &lastfm
    interactions: &hetrec
      url: https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip
      checksum: sha256:6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c
      member: user_artists.dat
    item_features: {<<: *hetrec, member: user_taggedartists.dat}
    item_feature_names: tags.dat
    encoding: latin-1
    commonest: 100
    large: true
    credit: HetRec 2011; plays and tags by Last.fm's users
    cite: cantador2011
    terms: Non-commercial use.
  lastfm_400:
    <<: *lastfm
    commonest: 400

  vader_nyt:
    corpus: vader_nyt
    path:
      url: https://raw.githubusercontent.com/cjhutto/vaderSentiment/44fc044cd877310ee8278a0eadf34bcd50d41d06/additional_resources/hutto_ICWSM_2014.tar.gz
      checksum: sha256:d5bb07d87474b3eb8d30b4deccbc23f19d742a6c5718fbacc65485b70b95c5fa
      member: hutto_ICWSM_2014/nytEditorialSnippets_GroundTruth.txt
    header: false
    separator: "\t"
    quotes: false
    id: 1
    label: 2
    text: 3
    task: sign
    embedding: sentence-transformers/all-MiniLM-L6-v2
    credit: Rated by Hutto and Gilbert's raters (2014)
    cite: hutto2014
    terms: MIT licence.
  yelp:
    corpus: yelp
    path:
      url: https://raw.githubusercontent.com/waashk/atcBench/15d1ab9d32e008102565324d499833559ef007ff/resources/datasets/yelp_reviews_2L/data.parquet
      checksum: sha256:ca3a0f41902983bb2e471d38d15e41a82a73f8bf4c2b7ecbbd0af1c1419e0f5a
    label: label
    text: text
    embedding: sentence-transformers/all-MiniLM-L6-v2
    credit: Yelp reviews, from Cunha et al.'s benchmark
    terms: Those of the benchmark's repository and of Yelp.

  antique:
    corpus: antique
    documents:
      url: https://ciir.cs.umass.edu/downloads/Antique/antique-collection.txt
      checksum: md5:684f7015aff377062a758e478476aac8
    queries:
      url: https://ciir.cs.umass.edu/downloads/Antique/antique-test-queries.txt
      checksum: md5:d09c5d9ad14368c23c853f6be81e7f2e
    qrels:
      url: https://ciir.cs.umass.edu/downloads/Antique/antique-test.qrel
      checksum: md5:c93ab0f0ce7937c84270c1eef172db4e
    judged_only: true
    tuning_queries: 50
    embedding: sentence-transformers/all-mpnet-base-v2
    credit: Labelled by crowd workers and experts (Hashemi et al. 2020)
    cite: hashemi2020
    terms: Research use, under the agreement on its site.

kmeans:
  datasets: []

features:
  datasets: [mq2007, mq2008, lastfm_100, lastfm_400]
  k: [5, 13, 20, 40]
  rounds: 100
  methods: [auto-QUBO, Muecke, usual]
  qubos:
    - {importance: [mi, pfi], pair: [cmi, cmi_reward, cpfi]}
    - {importance: [lofo, relief, fanova], pair: complement, benchmarks: [mq2007, mq2008]}

instances:
  datasets: [vader_nyt, yelp]
  # With the `fine-tuning` extra. On a processor this takes 25 minutes a fold and core.
  # fine_tuning: {model: sentence-transformers/all-MiniLM-L6-v2}

medoids:
  datasets: [antique]
  seeds: 3

solvers:
  datasets: [mq2008, vader_nyt, antique]
