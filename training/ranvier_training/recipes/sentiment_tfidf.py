from ranvier_training.networks.bag_of_words import BagOfWordsOptions
from ranvier_training.trainers.count_terms import CountTerms

RECIPE = CountTerms(
    "Logistic regression on the TF-IDF of words and word pairs", BagOfWordsOptions(vector="tf-idf", ngrams=2)
)
