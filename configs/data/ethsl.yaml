# Ethiopian signs as 30 x 1,662 sequences; five signers against two.
data:
  class_path: slrzoo.data.EthSL
  init_args:
    protocol: signer
    test_fraction: 0.29
