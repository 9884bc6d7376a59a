// What each task's panel says, takes and shows, in the page's order. The models of a task share one panel, so that
// they can be compared, unless `isOwn` says that each has an input of its own.
import * as answers from "./answers.js";
import * as inputs from "./inputs.js";
import { pad } from "./pad.js";

const BRING = "Draw here, or choose, paste or drop a picture.";
const square = (label) => pad({ width: 240, height: 240, label });

export const TASKS = new Map([
  ["classify-digits", {
    title: "Read a digit",
    about: `Names one handwritten digit. ${BRING} The bars are the chances of 0 to 9.`,
    input: square("Pad for one digit"), view: answers.digit, query: { preview: true },
  }],
  ["read-digits", {
    title: "Read numbers",
    about: `Reads the numbers in a line, a page or a PDF. ${BRING} A ? stands for a mark that is no digit or sign, such as a letter.`,
    input: pad({ width: 640, height: 170, label: "Pad for a line of digits" }), view: answers.reading,
  }],
  ["tag", {
    title: "Tag text",
    about: "Gives each word its part of speech, or finds the names in a text. The tags are explained under each answer.",
    input: inputs.texts("Text to tag"), view: answers.tagged, query: { attention: true },
  }],
  ["classify-text", {
    title: "Classify text",
    about: "Gives a whole text one label, such as its sentiment.",
    input: inputs.texts("Text to classify"), view: answers.label,
  }],
  ["translate", {
    title: "Translate French",
    about: "Puts everyday French into English. The confidence is the chance that a person would have put it much the same way.",
    input: inputs.texts("French to translate", { lang: "fr" }), view: answers.translation, query: { attention: true },
  }],
  ["embed-text", {
    title: "Compare texts",
    about: "Turns each text into a vector. Texts of like meaning get a likeness near 1.",
    input: inputs.texts("Texts to compare, one on each line", { byLine: true }), view: answers.embeddings,
  }],
  ["rerank", {
    title: "Rank texts",
    about: "Scores how well each text answers a search. Higher is better.",
    input: inputs.texts("Texts to rank, one on each line", { asked: "query", byLine: true }), view: answers.relevance,
  }],
  ["answer", {
    title: "Answer a question",
    about: "Finds the words of a text that best answer a question.",
    input: inputs.texts("Text with the answer", { asked: "question" }), view: answers.passage,
  }],
  ["classify-images", {
    title: "Classify a picture",
    about: `Names what a picture shows. ${BRING}`,
    input: square("Pad for a picture"), view: answers.label,
  }],
  ["classify-rows", {
    title: "Classify a row",
    about: "Gives one row of a table a label. The values that it starts with are made up; an empty field is a missing value.",
    input: inputs.row, view: answers.label, isOwn: true,
  }],
  ["regress-rows", {
    title: "Estimate a number",
    about: "Estimates a number from one row of a table. The values that it starts with are made up; an empty field is a missing value.",
    input: inputs.row, view: answers.estimate, isOwn: true,
  }],
  ["reconstruct-digits", {
    title: "Rebuild a digit",
    about: `Squeezes a digit into a few numbers, and draws it again from those. What it rebuilds badly is anomalous. ${BRING}`,
    input: square("Pad for a digit to rebuild"), view: answers.rebuilt,
  }],
  ["generate-digits", {
    title: "Generate digits",
    about: "Draws new handwritten digits from random noise.",
    input: inputs.digits, view: answers.drawings,
  }],
  ["similar-words", {
    title: "Explore words",
    about: "Finds the words that are used most like a word, or like a sum of words. Choose one to go on from there.",
    input: inputs.sum, view: answers.neighbours,
  }],
  ["embed-words", {
    title: "Look up a word",
    about: "Shows the numbers that stand for a word.",
    input: inputs.word, view: answers.wordVector,
  }],
  [null, {
    title: "Run on tensors",
    about: "Runs the model on raw inputs, which start as made-up values. A single value fills the whole shape.",
    input: inputs.tensors, view: answers.tensors, isOwn: true,
  }],
]);
