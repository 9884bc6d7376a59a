from ranvier_training.lessons.count_terms import CountTerms
from ranvier_training.networks.bag_of_words import BagOfWordsOptions

RECIPE = CountTerms(
    "Logistic regression on the TF-IDF of words and word pairs", BagOfWordsOptions(vector="tf-idf", ngrams=2)
)
