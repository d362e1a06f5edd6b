// A shop assistant on the Vercel AI SDK. Its arguments are the API, "stream" or "generate", and the goal.

import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, type LanguageModel, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const models: Record<string, LanguageModel> = {
  messages: anthropic("claude-sonnet-4-6"),
  responses: openai("gpt-5.4"),
  chat: openai.chat("gpt-4o"),
};

const [api = "", mode, goal] = process.argv.slice(2);
const model = models[api];
if (model === undefined || goal === undefined) {
  throw new Error("usage: agent messages|responses|chat stream|generate GOAL");
}

const task = {
  model,
  system: `You run a shop from ${process.cwd()}. It is ${new Date().toISOString()}.`,
  prompt: goal,
  stopWhen: stepCountIs(10),
  tools: {
    stock: tool({
      description: "Says how many of an item are in stock.",
      inputSchema: z.object({ item: z.string() }),
      execute: ({ item }) => `${item.length} ${item} in stock`,
    }),
  },
};

if (mode === "stream") {
  const result = streamText({
    ...task,
    onError: ({ error }) => {
      console.error(error);
      process.exitCode = 1;
    },
  });
  console.log(await result.text);
} else {
  console.log((await generateText(task)).text);
}
